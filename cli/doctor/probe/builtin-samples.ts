const podLabels = { "kube-gatehouse/doctor": "sample" };
// Pod Security admission runs before validating webhooks, so this Pod meets its restricted standard.
const podSpec = {
  securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  containers: [
    {
      name: "sample",
      image: "registry.invalid/sample:1",
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    },
  ],
};
const template = { metadata: { labels: podLabels }, spec: podSpec };
const workload = { spec: { selector: { matchLabels: podLabels }, template } };
const jobSpec = { template: { spec: { ...podSpec, restartPolicy: "Never" } } };
const binding = { roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" } };
const accessModes = ["ReadWriteOnce"];
const driver = "sample.invalid";

/** The top-level fields that a valid object of a built-in kind needs beside its metadata. Many kinds need none. */
export const builtinSamples: Record<string, object> = {
  pods: { spec: podSpec },
  podtemplates: { template },
  replicationcontrollers: { spec: { template } },
  services: { spec: { clusterIP: "None", ports: [{ port: 80 }] } },
  persistentvolumeclaims: { spec: { accessModes, resources: { requests: { storage: "1" } } } },
  persistentvolumes: { spec: { accessModes, capacity: { storage: "1" }, csi: { driver, volumeHandle: "sample" } } },
  "daemonsets.apps": workload,
  "deployments.apps": workload,
  "replicasets.apps": workload,
  "statefulsets.apps": workload,
  "jobs.batch": { spec: jobSpec },
  "cronjobs.batch": { spec: { schedule: "0 0 1 1 *", jobTemplate: { spec: jobSpec } } },
  "horizontalpodautoscalers.autoscaling": {
    spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "sample" } },
  },
  "endpointslices.discovery.k8s.io": { addressType: "IPv4" },
  "ingresses.networking.k8s.io": { spec: { defaultBackend: { service: { name: "sample", port: { number: 80 } } } } },
  "clusterrolebindings.rbac.authorization.k8s.io": binding,
  "rolebindings.rbac.authorization.k8s.io": binding,
  "storageclasses.storage.k8s.io": { provisioner: driver },
};
