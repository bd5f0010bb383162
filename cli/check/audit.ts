import { reviewStored, type StoredFindings } from "../../runtime/audit/stored-object.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { hasReason, tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import { isOptional, resourceName, type Kind } from "../../runtime/kube/kind.ts";
import { byName, keyOf, type KubeObject, type ObjectRef } from "../../runtime/kube/object.ts";
import { judgesCreates } from "../../runtime/operator/background-audit.ts";
import type { Assembly } from "../../runtime/operator/operator.ts";
import { check } from "./check.ts";
import type { Connection } from "./connection.ts";
import type { Manifests } from "./files/manifests.ts";
import type { Report, Reported } from "./report.ts";
import { Catalog, type KnownKind } from "./review/catalog.ts";
import { liveCluster } from "./review/existing-objects.ts";
import { Overlay } from "./review/overlay.ts";
import { offlineContext, View } from "./review/view.ts";

export interface AuditOptions {
  /** Manifests to take as applied. */
  files?: Manifests | undefined;
  /** The namespace of those manifests that name none. */
  defaultNamespace?: string | undefined;
  /** Audits only the objects of this namespace, which leaves out the cluster-scoped kinds. */
  onlyNamespace?: string | undefined;
  /** Judges waivers as of this time. By default, the present. */
  at?: Date | undefined;
  /** `total` is missing while the API server gives no estimate. */
  onProgress?(resource: string, done: number, total: number | undefined): void;
}

/** The cluster with the files applied, if there are any, and as it stands, under its live settings. */
interface States {
  proposed: Overlay | undefined;
  current: Overlay;
  modeOf: Connection["modeOf"];
}

/** Runs the rules and mutations on every stored object, as if it were being created. It only reads. */
export async function audit(assembly: Assembly, cluster: Connection, options: AuditOptions): Promise<Report> {
  const { client } = cluster;
  const { files, defaultNamespace, onlyNamespace } = options;
  const existing = { ...liveCluster(client), now: options.at };
  if (onlyNamespace) await requireNamespace(client, onlyNamespace);
  const applied = files && (await check(assembly, files, existing, { defaultNamespace, cluster }));
  const states = { proposed: applied?.overlay, current: new Overlay(existing), modeOf: cluster.modeOf };
  let { findings = [], checked = 0 } = applied?.report ?? {};
  const audited = new Catalog(assembly).all.filter(
    ({ kind, handlers }) => handlers.some(judgesCreates) && (!onlyNamespace || kind.scope === "Namespaced"),
  );
  const missing: string[] = [];
  const forbidden: unknown[] = [];
  for (const known of audited) {
    try {
      const result = await auditKind(known, client, states, options);
      findings = findings.concat(result.findings);
      checked += result.checked;
    } catch (error) {
      if (hasReason(error, "KindNotInstalled")) missing.push(resourceName(known.kind));
      else if (onlyNamespace && hasReason(error, "Forbidden")) {
        forbidden.push(error);
        findings.push(notListed(known.kind, onlyNamespace, error));
      } else throw error;
    }
  }
  if (missing.length > 0 && missing.length === audited.length) {
    throw new Error(`this cluster has none of the kinds that ${assembly.name} checks: is it the right one?`);
  }
  // A tenant who may list nothing has most likely named the wrong namespace.
  if (forbidden.length > 0 && forbidden.length + missing.length === audited.length) throw forbidden[0];
  // Most clusters lack an optional kind, which is not worth a note.
  const optional = assembly.kinds.filter(isOptional).map(resourceName);
  for (const resource of missing.filter((name) => !optional.includes(name)))
    cluster.note(`skipped ${resource}, which this cluster does not have`);
  return { findings, checked, skipped: applied?.report.skipped ?? 0 };
}

/** A mistyped namespace holds nothing, and so would pass. A tenant may well not be allowed to read Namespaces. */
async function requireNamespace(client: Client, name: string): Promise<void> {
  const exists = await client.get(kinds.Namespace, { name }).then(Boolean, tolerate("Forbidden"));
  if (exists === false) throw new Error(`this cluster has no Namespace ${name}`);
}

function notListed({ kind }: Kind, namespace: string, error: unknown): Reported {
  const subject = { kind, name: undefined, namespace };
  const message = `not checked: ${messageOf(error)}`;
  return { rule: "audit/forbidden", severity: "unchecked", field: "", message, subject };
}

async function auditKind(
  known: KnownKind,
  client: Client,
  states: States,
  options: AuditOptions,
): Promise<Pick<Report, "findings" | "checked">> {
  const { kind } = known;
  const faulty: { metadata: ObjectRef; findings: Reported[] }[] = [];
  let [done, checked] = [0, 0];
  for await (const { items, metadata } of client.pages(kind, { namespace: options.onlyNamespace })) {
    const remaining = metadata.continue ? metadata.remainingItemCount : 0;
    const total = remaining === undefined ? undefined : done + items.length + remaining;
    for (const object of items) {
      // An object that the files replace has been checked as it would become.
      const isReplaced = states.proposed?.layer(kind).files.get(object.metadata) !== undefined;
      const findings = isReplaced ? undefined : await auditObject(known, object, states);
      if (findings) checked++;
      // Only the name is kept, so that memory follows the findings and not the cluster.
      const { name, namespace } = object.metadata;
      if (findings?.length) faulty.push({ metadata: { name, namespace }, findings });
      options.onProgress?.(resourceName(kind), ++done, total);
    }
  }
  return { checked, findings: faulty.sort(byName).flatMap(({ findings }) => findings) };
}

/** Gives nothing for an object that no handler selects. */
async function auditObject(
  known: KnownKind,
  object: KubeObject,
  { proposed, current, modeOf }: States,
): Promise<Reported[] | undefined> {
  const reviewed = { kind: known.kind, key: keyOf(object.metadata), order: undefined, kindsRead: new Set<string>() };
  const reviewIn = (overlay: Overlay): Promise<StoredFindings | undefined> => {
    const context = offlineContext(overlay.existing, () => new View(overlay, reviewed));
    return reviewStored(known.handlers, object, { ...context, modeOf });
  };
  const found = await reviewIn(proposed ?? current);
  if (!found) return undefined;
  const already = proposed && found.faults.length + found.changes.length > 0 ? await reviewIn(current) : found;
  const subject = { kind: known.kind.kind, name: object.metadata.name, namespace: object.metadata.namespace };
  // The files may reword a fault that was already there. A change's message holds the new values, so it must be equal.
  const marked = (list: "changes" | "faults", same: "message" | "field"): Reported[] =>
    found[list].map((finding) => {
      const isOld = already?.[list].some((had) => had.rule === finding.rule && had[same] === finding[same]);
      return { ...finding, subject, isNew: !isOld };
    });
  return [...marked("changes", "message"), ...marked("faults", "field")];
}
