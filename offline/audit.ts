import type { Assembly } from "../operator/operator.ts";
import type { Finding } from "../runtime/admission/finding.ts";
import { runPipeline } from "../runtime/admission/pipeline.ts";
import { writeOf } from "../runtime/admission/request.ts";
import { requesterUnknown, unknownUser } from "../runtime/admission/requester.ts";
import { hasReason } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import { resourceName } from "../runtime/kube/kind.ts";
import { byName, keyOf, type KubeObject } from "../runtime/kube/object.ts";
import { check } from "./check.ts";
import type { Manifests } from "./files/manifests.ts";
import type { Report, Reported } from "./report.ts";
import { Catalog, type Known } from "./review/catalog.ts";
import { offlineContext } from "./review/context.ts";
import { liveCluster } from "./review/existing-objects.ts";
import { Overlay } from "./review/overlay.ts";
import { View } from "./review/view.ts";

export interface AuditOptions {
  /** Manifests to take as applied. */
  files: Manifests | undefined;
  /** `total` is missing while the API server gives no estimate. */
  onProgress(resource: string, done: number, total: number | undefined): void;
  onNotInstalled(resource: string): void;
}

/** The cluster with the files applied, if there are any, and as it stands. */
interface States {
  proposed: Overlay | undefined;
  current: Overlay;
}

/** Runs the rules on every stored object, as if it were being created. It only reads. */
export async function audit(assembly: Assembly, client: Client, options: AuditOptions): Promise<Report> {
  const existing = liveCluster(client);
  const applied = options.files && (await check(assembly, options.files, existing));
  const states = { proposed: applied?.overlay, current: new Overlay(existing) };
  let { findings = [], checked = 0 } = applied?.report ?? {};
  const audited = new Catalog(assembly).all.filter(({ handlers }) =>
    handlers.some(({ plan }) => plan.rules.create.length > 0),
  );
  const missing: string[] = [];
  for (const known of audited) {
    try {
      const result = await auditKind(known, client, states, options);
      findings = findings.concat(result.findings);
      checked += result.checked;
    } catch (error) {
      if (!hasReason(error, "KindNotInstalled")) throw error;
      missing.push(resourceName(known.kind));
    }
  }
  if (missing.length > 0 && missing.length === audited.length) {
    throw new Error(`this cluster has none of the kinds that ${assembly.name} checks: is it the right one?`);
  }
  for (const resource of missing) options.onNotInstalled(resource);
  return { findings, checked, skipped: applied?.report.skipped ?? 0, isPartial: false };
}

async function auditKind(
  known: Known,
  client: Client,
  states: States,
  options: AuditOptions,
): Promise<Pick<Report, "findings" | "checked">> {
  const { kind } = known;
  const faulty: { object: KubeObject; findings: Reported[] }[] = [];
  let [done, checked] = [0, 0];
  for await (const { items, metadata } of client.pages(kind)) {
    const remaining = metadata.continue ? metadata.remainingItemCount : 0;
    const total = remaining === undefined ? undefined : done + items.length + remaining;
    for (const object of items) {
      // An object that the files replace has been checked as it would become.
      const isReplaced = states.proposed?.layer(kind).files.get(object.metadata) !== undefined;
      const findings = isReplaced ? undefined : await auditObject(known, object, states);
      if (findings) {
        // Only the name is kept, so that memory follows the findings and not the cluster.
        const { name, namespace } = object.metadata;
        if (findings.length > 0)
          faulty.push({
            object: { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name, namespace } },
            findings,
          });
        checked++;
      }
      options.onProgress(resourceName(kind), ++done, total);
    }
  }
  return { checked, findings: faulty.sort((a, b) => byName(a.object, b.object)).flatMap(({ findings }) => findings) };
}

/** Gives nothing for an object that no handler selects. */
async function auditObject(
  { kind, handlers }: Known,
  object: KubeObject,
  { proposed, current }: States,
): Promise<Reported[] | undefined> {
  const reviewed = { kind, key: keyOf(object.metadata), order: undefined, kindsRead: new Set<string>() };
  const findIn = async (overlay: Overlay): Promise<Finding[] | undefined> => {
    const context = offlineContext(overlay.existing, () => new View(overlay, reviewed));
    const result = await runPipeline(handlers, writeOf(object, { user: unknownUser }), context, { only: "validate" });
    // Nobody is asking, so a rule about who asks has nothing to say of a stored object.
    return result.wasReviewed
      ? result.findings.filter(({ message }) => !message.endsWith(requesterUnknown))
      : undefined;
  };
  const findings = await findIn(proposed ?? current);
  if (!findings) return undefined;
  const already = proposed && findings.length > 0 ? ((await findIn(current)) ?? []) : findings;
  const subject = { kind: kind.kind, name: object.metadata.name, namespace: object.metadata.namespace };
  // Messages are not compared: the same fault may be worded differently once the files are applied.
  const isOld = ({ rule, field }: Finding): boolean => already.some((had) => had.rule === rule && had.field === field);
  return findings.map((finding) => ({ ...finding, subject, isNew: !isOld(finding) }));
}
