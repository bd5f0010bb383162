import type { Finding } from "../../runtime/admission/finding.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import { sameKind } from "../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../runtime/kube/object.ts";
import type { Assembly } from "../../runtime/operator/operator.ts";
import { impersonated } from "../../runtime/simulator/impersonation.ts";
import type { Connection } from "./connection.ts";
import { knownCrds } from "./crds/known-crds.ts";
import { GuardedKinds } from "./files/guarded.ts";
import type { Manifests } from "./files/manifests.ts";
import { withPlaceholderNamed } from "./files/placeholders.ts";
import type { Change, Report, Reported } from "./report.ts";
import type { Prediction } from "./review/admission.ts";
import { Catalog, notConverted } from "./review/catalog.ts";
import { classify } from "./review/classify.ts";
import { kindId, type ExistingObjects } from "./review/existing-objects.ts";
import { withGiven } from "./review/given.ts";
import type { Overlay } from "./review/overlay.ts";
import { markSelfExempted, settle } from "./review/settle.ts";
import type { Submission } from "./review/submission.ts";
import type { ObjectsRead } from "./review/view.ts";

export interface CheckOptions {
  /** The user who applies the files, as with kubectl's `--as` and `--as-group`. */
  as?: { username: string; groups: readonly string[] | undefined } | undefined;
  /** The namespace of the objects that name none. By default, `default`. */
  defaultNamespace?: string | undefined;
  /** Objects that answer lookups, and get no findings. */
  given?: Manifests | undefined;
  /** Gives the live settings, and the CRDs that are not among the files. */
  cluster?: Connection;
  /** Whether the policies among the files may be a team's own, over a platform's that exist. */
  doubtsPolicy?: boolean;
}

export interface Checked {
  report: Required<Report>;
  /** The cluster as it would be with the files applied. */
  overlay: Overlay;
}

/** Tells which files concern the operator. */
export function guardedBy(assembly: Assembly): GuardedKinds {
  return new GuardedKinds(new Catalog(assembly).all.flatMap(({ kind, isChecked }) => (isChecked ? kind : [])));
}

/** Gives every manifest the verdict that the API server and the operator's webhooks would give it. */
export async function check(
  assembly: Assembly,
  read: Manifests,
  stored: ExistingObjects,
  { defaultNamespace = "default", given, as, cluster, doubtsPolicy }: CheckOptions = {},
): Promise<Checked> {
  const declared = new Catalog(assembly).all.map(({ kind }) => kind);
  const crds = await knownCrds([...(given?.manifests ?? []), ...read.manifests], declared, cluster);
  const catalog = new Catalog(assembly, crds.kinds);
  const existing = given ? await withGiven(stored, given, catalog, defaultNamespace) : stored;
  const classified = await classify(read.manifests, catalog, existing, defaultNamespace);
  const { submissions, others, mistakes, overlay } = classified;
  const user = as && impersonated(as.username, as.groups);
  const objectsRead: ObjectsRead = new Map();
  for (const { kind, isChecked } of catalog.all) if (!isChecked) objectsRead.set(kindId(kind), new Set());
  const options = { user, modeOf: cluster?.modeOf };
  const settled = await settle(submissions, overlay, { ...options, objectsRead });
  if (doubtsPolicy) await markSelfExempted(settled, overlay, options);
  const predictions = [...settled];
  const keysRead = new Map(Array.from(objectsRead, ([id, read]) => [id, new Set([...read].flat().map(asKey))]));
  const findings = predictions.flatMap(([submission, prediction]) => {
    const { kind, key, subject, manifest, object, guardedAs } = submission;
    const unconverted = object && guardedAs ? [notConverted(guardedAs)] : [];
    const all = [...prediction.findings, ...refusedNulls(submission, prediction), ...unconverted];
    return relevantFindings(submission, all, keysRead.get(kindId(kind))?.has(key)).map((finding): Reported => {
      const explained = withPlaceholderNamed(finding, manifest.value);
      return { ...explained, subject, location: manifest.locate(finding.field) };
    });
  });
  const checked = submissions.filter(({ isChecked, kind }) => isChecked || kind.importedSchema).length;
  // A given chart or Kustomization may make objects that the lookups missed, so its finding is shown too.
  const faults = [...read.faults, ...(given?.faults ?? []).map(asGiven), ...crds.faults];
  const report = {
    findings: inFileOrder([...faults, ...mistakes, ...findings], read.files),
    changes: predictions.flatMap(([submission, prediction]) => changeOf(submission, prediction) ?? []),
    checked,
    skipped: submissions.length - checked + others.length,
  };
  return { report, overlay };
}

/**
 * An object of a kind that rules only look up is not ours to judge, so its faults matter only if a rule read it, or
 * if its CRD is at hand.
 */
function relevantFindings({ kind, isChecked, manifest }: Submission, findings: Finding[], wasRead = false): Finding[] {
  if (isChecked) return findings;
  const relevant = findings.filter(({ rule }) => wasRead || rule !== "manifest/duplicate");
  if (!manifest.isForeign) return relevant;
  return wasRead || kind.importedSchema ? relevant.map((finding) => ({ ...finding, severity: "warn" })) : [];
}

function asKey(read: string | KubeObject): string {
  return typeof read === "string" ? read : keyOf(read.metadata);
}

function asGiven(fault: Reported): Reported {
  if (!fault.command || fault.isAdvisory) return fault;
  return { ...fault, command: undefined, message: "not checked: this must be built. Pipe the result to --given -" };
}

/** Server-side apply refuses these, though the rules have been run as if they were left out. */
function refusedNulls({ nulls }: Submission, { findings }: Prediction): Finding[] {
  const fault = { message: "is null, which server-side apply refuses", fix: "Give it a value, or remove it." };
  const reported = new Set(findings.filter(({ rule }) => rule.startsWith("schema/")).map(({ field }) => field));
  return nulls.flatMap((field) =>
    reported.has(field) ? [] : { ...fault, rule: "schema/type", severity: "deny", field },
  );
}

function changeOf({ kind, subject, manifest, object }: Submission, { mutated }: Prediction): Change | undefined {
  if (!object || !mutated) return undefined;
  // Of a Secret, only the metadata may be shown.
  const shown = (whole: KubeObject): KubeObject =>
    sameKind(kind, kinds.Secret) ? { apiVersion: whole.apiVersion, kind: whole.kind, metadata: whole.metadata } : whole;
  return { subject, location: manifest.locate(""), before: shown(object), after: shown(mutated) };
}

function inFileOrder(findings: Reported[], files: readonly string[]): Reported[] {
  const positions = new Map(files.map((file, index) => [file, index]));
  const fileOf = ({ location }: Reported): number => positions.get(location?.file ?? "") ?? 0;
  return findings.sort((a, b) => fileOf(a) - fileOf(b) || (a.location?.line ?? 0) - (b.location?.line ?? 0));
}
