import { execFile } from "node:child_process";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { parseAllDocuments } from "yaml";
import { findOnPath } from "../../runtime/testing/binaries.ts";

export const chart = "charts/gatehouse";

const { KUBEBUILDER_ASSETS = "", PATH = "", CI } = process.env;
export const program = findOnPath("helm", [KUBEBUILDER_ASSETS, ".gatehouse/bin", ...PATH.split(delimiter)]);
if (!program && CI) throw new Error("the chart's tests need helm, and may not be skipped in CI");

export const lacksHelm = !program;

/** Runs helm with none of the user's own settings. Rejects with its error output. */
export function helm(args: string[], { values = undefined as object | undefined, kubeconfig = "/dev/null" } = {}) {
  const env = { HOME: join(tmpdir(), "gatehouse-helm"), KUBECONFIG: kubeconfig };
  return new Promise<string>((resolve, reject) => {
    const all = values ? [...args, "--values=-"] : args;
    const child = execFile(program!, all, { env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      error ? reject(new Error(stderr + stdout || error.message)) : resolve(stdout),
    );
    child.stdin!.on("error", () => {}).end(JSON.stringify(values ?? {}));
  });
}

export function template(values: object = {}, namespace = "terraform-system") {
  return helm(["template", "admission", chart, `--namespace=${namespace}`], { values });
}

export async function render(values: object = {}, namespace?: string) {
  return objectsIn(await template(values, namespace));
}

export function objectsIn(text: string): any[] {
  return parseAllDocuments(text, { version: "1.1" }).flatMap((document) => document.toJS() ?? []);
}

export const ofKind = (objects: any[], kind: string) => objects.find((object) => object.kind === kind);
export const containerOf = (objects: any[]) => ofKind(objects, "Deployment").spec.template.spec.containers[0];

/** The dotted path of each value. A list or an empty map is one value. */
export function leavesOf(values: any, prefix = ""): [path: string, value: unknown][] {
  return Object.entries<any>(values).flatMap(([key, value]): [string, unknown][] =>
    value?.constructor === Object && Object.keys(value).length > 0
      ? leavesOf(value, `${prefix}${key}.`)
      : [[prefix + key, value]],
  );
}

const monitoring = { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "monitoring" } } };
const inZone = { matchExpressions: [{ key: "topology.kubernetes.io/zone", operator: "In", values: ["a"] }] };

/** Between them, these change every value. */
export const optionSets: Record<string, object> = {
  defaults: {},
  "every switch on": {
    enableNamespaceProtection: true,
    enableAutoApproval: true,
    enableAccessChecks: true,
    controllerAccounts: ["a", "system:serviceaccount:b:c"],
    maxWaiverDuration: "14d",
    auditInterval: "1h30m",
    terraformNamespace: "terraform-system",
    trustedNamespaces: ["kube-system", "agents"],
  },
  "every switch off": {
    enableRevisionUpdateProtection: false,
    enableTerraformVersions: false,
    controllers: [],
    auditInterval: "0",
    trustedNamespaces: ["*"],
    enablePlanGate: false,
  },
  "the provider controller alone": { controllers: ["provider"], replicas: 1, podDisruptionBudget: { enabled: false } },
  "cert-manager": { certificates: { source: "cert-manager" }, controllers: ["plan"] },
  "cert-manager with an issuer": {
    certificates: { source: "cert-manager", issuerRef: { name: "corporate", kind: "ClusterIssuer" } },
    clientCaConfigMap: "api-server-ca",
    enableNamespaceProtection: true,
  },
  "an existing Secret": { certificates: { source: "secret", secretName: "1234" }, controllers: [], runAsUser: null },
  "live settings": {
    settings: {
      mode: "warn",
      logLevel: "debug",
      rules: { "policy/pattern-anchored": "off", "guardrail/a/b": "strict" },
    },
  },
  network: {
    service: { port: 8443 },
    ports: { webhooks: 10250, health: 8081, metrics: 8080 },
    webhooks: { failurePolicy: "Ignore", timeoutSeconds: 2, annotations: { "example.com/note": "a: b\n# c" } },
    networkPolicy: { webhooksFrom: [{ ipBlock: { cidr: "127.0.0.0/8" } }], metricsFrom: [monitoring] },
  },
  monitoring: {
    serviceMonitor: { enabled: true, interval: "1m", labels: { release: "prometheus" } },
    alerts: { enabled: true, labels: { release: "prometheus" } },
    dashboard: { enabled: true, labels: { grafana_dashboard: "true" } },
  },
  "the host's network": { hostNetwork: true, networkPolicy: { enabled: false } },
  pods: {
    image: {
      repository: "registry.example/kube-gatehouse",
      tag: "1.0",
      digest: `sha256:${"0".repeat(64)}`,
      pullPolicy: "Always",
      pullSecrets: ["registry"],
    },
    extraArgs: ["--lookups=live"],
    shutdownDelaySeconds: 40,
    resources: { requests: { cpu: 1, memory: "256Mi" }, limits: { memory: "1Gi" } },
    podAnnotations: { "example.com/scrape": "true" },
    podLabels: { team: "007" },
    runAsUser: 1000660000,
    priorityClassName: "system-cluster-critical",
    nodeSelector: { "kubernetes.io/os": "linux" },
    tolerations: [{ key: "dedicated", operator: "Exists" }],
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [inZone] } } },
    topologySpreadConstraints: [{ topologyKey: "rack", maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
  },
};
