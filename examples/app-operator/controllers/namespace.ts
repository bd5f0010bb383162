// Routes a namespace's logs to Oracle Cloud Logging, by editing the platform's Fluentd configuration.
import { defineTrigger, kinds, type Cluster, type KubeObject } from "kube-gatehouse";
import { appController, slowBackoff } from "../reconcile/controller.ts";
import { edit, mustGet } from "../reconcile/objects.ts";
import { allOf } from "../reconcile/triggers.ts";

const logIdAnnotation = "verrazzano.io/oci-log-id";
const restartedAt = "verrazzano.io/restartedAt";
const config = { namespace: "verrazzano-system", name: "fluentd-config" };
const fluentd = { namespace: "verrazzano-system", name: "fluentd" };
const mainKey = "fluentd-standalone.conf";
const marker = "# Start namespace logging configs";

/** The keys of the ConfigMap that must change, as a merge patch. Without `logId`, the route is removed. */
export function routeChanges(
  data: Record<string, string>,
  namespace: string,
  logId?: string,
): Record<string, string | null> {
  const key = `oci-logging-ns-${namespace}.conf`;
  const include = `@include ${key}`;
  let lines = data[mainKey]?.split("\n");
  if (!logId) lines = lines?.filter((line) => line.trim() !== include);
  else if (!lines?.some((line) => line.trim() === include)) {
    const at = lines?.findIndex((line) => line.trim() === marker) ?? -1;
    if (at < 0) throw new Error(`key ${mainKey} of ConfigMap ${config.name} lacks the line "${marker}"`);
    lines = lines?.toSpliced(at + 1, 0, include);
  }
  const wanted = { [key]: logId ? matchBlock(namespace, logId) : null, [mainKey]: lines?.join("\n") ?? null };
  return Object.fromEntries(Object.entries(wanted).filter(([name, text]) => text !== (data[name] ?? null)));
}

function matchBlock(namespace: string, logId: string): string {
  if (!/^[\w.-]+$/.test(logId)) {
    throw new Error(`the annotation ${logIdAnnotation} may hold only letters, digits, dots, hyphens and underscores`);
  }
  return `<match kubernetes.**_${namespace}_**>
  @type oci_logging
  log_object_id ${logId}
  <buffer>
    @type file
    path /fluentd/log/oci-logging-ns-${namespace}
    disable_chunk_backup true
    chunk_limit_size 5MB
    flush_interval 180s
    total_limit_size 1GB
    overflow_action throw_exception
    retry_type exponential_backoff
  </buffer>
</match>
`;
}

async function route(cluster: Cluster, namespace: string, logId?: string): Promise<void> {
  let stored = await (logId ? mustGet(cluster, kinds.ConfigMap, config) : cluster.get(kinds.ConfigMap, config));
  if (!stored) return;
  const data = routeChanges(stored.data ?? {}, namespace, logId);
  // The time goes in with the change, so that a restart that fails is still known to be due.
  if (Object.keys(data).length > 0) {
    const annotations = { [restartedAt]: new Date().toISOString() };
    stored = await edit(cluster, kinds.ConfigMap, stored, { metadata: { annotations }, data });
  }
  const due = stored.metadata.annotations?.[restartedAt];
  const daemonSet = due && (await cluster.get(kinds.DaemonSet, fluentd));
  if (!daemonSet || Date.parse(daemonSet.spec?.template.metadata?.annotations?.[restartedAt] ?? "") >= Date.parse(due))
    return;
  await edit(cluster, kinds.DaemonSet, daemonSet, {
    spec: { template: { metadata: { annotations: { [restartedAt]: due } } } },
  });
}

function logIdOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[logIdAnnotation];
}

export const namespaceController = appController(kinds.Namespace, {
  name: "namespace",
  backoff: slowBackoff,
  triggers: [defineTrigger(kinds.ConfigMap, { ...config, affects: allOf(kinds.Namespace) })],
  reads: [{ kind: kinds.DaemonSet, ...fluentd }],
  permissions: [
    { kind: kinds.ConfigMap, ...config, verbs: ["patch"] },
    { kind: kinds.DaemonSet, ...fluentd, verbs: ["patch"] },
  ],
  finalizer: {
    name: "verrazzano.io/namespace",
    needed: (namespace) => Boolean(logIdOf(namespace)),
    cleanUp: ({ metadata }, { cluster }) => route(cluster, metadata.name),
  },
  reconcile: (namespace, { cluster }) => route(cluster, namespace.metadata.name, logIdOf(namespace)),
});
