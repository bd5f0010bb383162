// Pods and workloads for the tests of cluster-guard.

export const levelLabel = "guard.example/level";

export const namespaceOf = (name: string, labels: Record<string, string> = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels },
});

/** The settings that the restricted level asks of a container. */
export const hardened = () => ({
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
});

export const podOf = (namespace: string, name: string, securityContext: object = hardened(), labels = {}): any => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace, labels },
  spec: { containers: [{ name: "app", image: "app", securityContext }] },
});

/** Each kind that holds a Pod template: its API version, and the path of the template. */
export const workloadKinds = {
  Deployment: ["apps/v1", "spec.template"],
  ReplicaSet: ["apps/v1", "spec.template"],
  StatefulSet: ["apps/v1", "spec.template"],
  DaemonSet: ["apps/v1", "spec.template"],
  ReplicationController: ["v1", "spec.template"],
  Job: ["batch/v1", "spec.template"],
  CronJob: ["batch/v1", "spec.jobTemplate.spec.template"],
  PodTemplate: ["v1", "template"],
} as const;

export type WorkloadKind = keyof typeof workloadKinds;

/** A valid workload that would create this Pod. */
export function workloadOf(kind: WorkloadKind, { metadata: { name, namespace, annotations }, spec }: any): any {
  const labels = { app: name };
  const template = { metadata: { labels, annotations }, spec };
  const job = { template: { ...template, spec: { ...spec, restartPolicy: "Never" } } };
  const fields: Partial<Record<WorkloadKind, object>> = {
    ReplicationController: { spec: { selector: labels, template } },
    Job: { spec: job },
    CronJob: { spec: { schedule: "@daily", jobTemplate: { spec: job } } },
    PodTemplate: { template },
  };
  const rest = fields[kind] ?? { spec: { selector: { matchLabels: labels }, template } };
  return { apiVersion: workloadKinds[kind][0], kind, metadata: { name, namespace }, ...rest };
}

export const ingressOf = (namespace: string, name: string, hosts: (string | undefined)[]): any => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name, namespace },
  spec: { rules: hosts.map((host) => ({ host })) },
});
