import { hasWebhooks, type Assembly } from "./operator.ts";
import { objectNames, type Options } from "./options.ts";
import { hasLeaderWork } from "./rbac.ts";

/** What the Pods run. The arguments and variables must give `serve` the options that the manifests are made for. */
export interface Program {
  image: string;
  args: readonly string[];
  env?: readonly { name: string; value: string }[];
}

type Ports = Partial<Record<"webhooks" | "health" | "metrics", number>>;

const user = 65532;
const resources = { requests: { cpu: "100m", memory: "192Mi" }, limits: { memory: "512Mi" } };

/** The Service, disruption budget and Deployment of an operator. A test keeps them equal to the chart's defaults. */
export function workloadManifests(assembly: Assembly, options: Options, program: Program): object[] {
  const { name, namespace } = assembly;
  const ports = portsOf(assembly, options);
  const labels = { "app.kubernetes.io/name": name };
  const metadata = { name, namespace, labels };
  const servicePorts = [
    ports.webhooks && { name: "webhooks", port: options.servicePort, targetPort: "webhooks", appProtocol: "https" },
    ports.metrics && { name: "metrics", port: ports.metrics, targetPort: "metrics" },
  ].filter(Boolean);
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { ...metadata, name: objectNames(assembly, options).service },
    spec: { selector: labels, ports: servicePorts },
  };
  const budget = {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata,
    spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector: { matchLabels: labels } },
  };
  // Without leader election, two Pods would both run the controllers, even if only during a rollout.
  const runsAlone = !options.leaderElect && hasLeaderWork(assembly, options);
  const rolling = { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: {
      replicas: runsAlone ? 1 : 2,
      minReadySeconds: 5,
      strategy: runsAlone ? { type: "Recreate" } : rolling,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: podSpec(name, labels, options, containerOf(name, ports, program)) },
    },
  };
  return [...(servicePorts.length > 0 ? [service] : []), budget, deployment];
}

function portsOf(assembly: Assembly, options: Options): Ports {
  const { webhooksPort, healthPort, metricsPort, servicePort, bindAddress, tlsDir } = options;
  const isServing = options.enableWebhooks && hasWebhooks(assembly);
  const ports = {
    ...(isServing && { webhooks: webhooksPort }),
    health: healthPort,
    ...(metricsPort > 0 && { metrics: metricsPort }),
  };
  if (healthPort === 0) throw new Error("the Deployment's probes need a port: leave out --health-port=0");
  if (bindAddress && !["0.0.0.0", "::"].includes(bindAddress)) {
    throw new Error("a Pod's address is not known in advance: leave out --bind-address");
  }
  if (isServing && tlsDir) throw new Error("the Deployment mounts no certificate files: leave out --tls-dir");
  if (new Set(Object.values(ports)).size < Object.keys(ports).length) {
    throw new Error("--webhooks-port, --health-port and --metrics-port must differ");
  }
  if (isServing && servicePort === metricsPort) {
    throw new Error("--service-port and --metrics-port must differ: the Service has both");
  }
  return ports;
}

function podSpec(name: string, labels: object, { shutdownDelayMs }: Options, container: object): object {
  return {
    serviceAccountName: name,
    enableServiceLinks: false,
    // The grace period covers the shutdown delay, then 10 s for reviews in flight and 2 s for events.
    terminationGracePeriodSeconds: Math.ceil(shutdownDelayMs / 1000) + 25,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: user,
      runAsGroup: user,
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [container],
    topologySpreadConstraints: ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map((topologyKey) => ({
      topologyKey,
      maxSkew: 1,
      whenUnsatisfiable: "ScheduleAnyway",
      labelSelector: { matchLabels: labels },
      matchLabelKeys: ["pod-template-hash"],
    })),
  };
}

function containerOf(name: string, ports: Ports, { image, args, env }: Program): object {
  return {
    name,
    image,
    // The kubelet expands $(NAME) in an argument, and reads $$ as one dollar sign.
    args: args.map((arg) => arg.replaceAll("$", () => "$$")),
    env,
    ports: Object.entries(ports).map(([portName, containerPort]) => ({ name: portName, containerPort })),
    readinessProbe: { httpGet: { path: "/readyz", port: "health" }, periodSeconds: 5, timeoutSeconds: 4 },
    livenessProbe: {
      httpGet: { path: "/healthz", port: "health" },
      periodSeconds: 10,
      timeoutSeconds: 5,
      failureThreshold: 6,
    },
    resources,
    terminationMessagePolicy: "FallbackToLogsOnError",
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
}
