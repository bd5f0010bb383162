// Editing the scrape jobs in a Prometheus configuration that is someone else's.
import { kinds, sameJson, type Cluster, type Kind, type KubeObject, type ObjectRef } from "kube-gatehouse";
import { isMap, isSeq, parseDocument } from "yaml";
import { edit } from "../reconcile/objects.ts";

export type Job = { job_name: string } & Record<string, unknown>;

/** A ConfigMap's `prometheus.yml` or, with `key`, a bare list of jobs in a Secret. */
export type JobStore = ObjectRef & { key?: string };

class UnusableStore extends Error {}

/** Replaces or appends `jobs` and removes the others named in `drop`. Comments survive, and so does unchanged text. */
export function withJobs(
  text: string,
  layout: "config" | "list",
  jobs: readonly Job[],
  drop: readonly string[] = [],
): string {
  // Prometheus reads YAML 1.1, in which a bare `on` or `1_0` is not text.
  const document = parseDocument(text, { version: "1.1", compat: "core" });
  const [error] = document.errors;
  // The parser's own message quotes the text, which may be a Secret's.
  if (error) throw new UnusableStore(`is not YAML (${error.code} at line ${error.linePos?.[0].line})`);
  if (layout === "list") document.contents ??= document.createNode([]) as never;
  else if (isMap(document.contents) && !document.get("scrape_configs"))
    document.set("scrape_configs", document.createNode([]));
  const list = layout === "list" ? document.contents : document.get("scrape_configs");
  if (!isSeq(list)) throw new UnusableStore("holds no list of scrape jobs");

  const nameOf = (item: unknown): unknown => isMap(item) && item.get("job_name");
  const unwanted = new Set<unknown>(drop.filter((name) => !jobs.some(({ job_name }) => job_name === name)));
  const items = list.items.filter((item) => !unwanted.has(nameOf(item)));
  let isChanged = items.length < list.items.length;
  for (const job of jobs) {
    const at = items.findIndex((item) => nameOf(item) === job.job_name);
    const old = items[at];
    if (isMap(old) && sameJson(old.toJS(document), job)) continue;
    items[at < 0 ? items.length : at] = document.createNode(job, { aliasDuplicateObjects: false });
    isChanged = true;
  }
  Object.assign(list, { items, flow: false });
  return isChanged ? document.toString({ lineWidth: 0 }) : text;
}

/** Applies `withJobs` to a store. With no jobs to write, a store that is missing or unreadable has none to remove. */
export async function storeJobs(
  cluster: Cluster,
  store: JobStore,
  jobs: readonly Job[],
  drop?: readonly string[],
): Promise<void> {
  const isSecret = store.key !== undefined;
  const kind: Kind<KubeObject & { data?: Record<string, string> }> = isSecret ? kinds.Secret : kinds.ConfigMap;
  const [key, encoding] = [store.key ?? "prometheus.yml", isSecret ? "base64" : "utf8"] as const;
  const where = `key ${key} of ${kind.kind} ${store.namespace}/${store.name}`;
  const stored = await cluster.get(kind, store);
  try {
    if (!stored?.data || !Object.hasOwn(stored.data, key)) throw new UnusableStore("does not exist");
    const text = Buffer.from(stored.data[key] ?? "", encoding).toString();
    const next = withJobs(text, isSecret ? "list" : "config", jobs, drop);
    await edit(cluster, kind, stored, { data: { [key]: Buffer.from(next).toString(encoding) } });
  } catch (error) {
    if (!(error instanceof UnusableStore)) throw error;
    if (jobs.length > 0) throw new Error(`${where} ${error.message}`, { cause: error });
  }
}
