import { remembered } from "../../../runtime/base/remembered.ts";
import { sameJson } from "../../../runtime/base/json.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import type { KubeObject } from "../../../runtime/kube/object.ts";
import type { Manifest } from "../files/manifests.ts";
import { withPlaceholderNamed } from "../files/placeholders.ts";
import type { Reported } from "../report.ts";
import { withoutWebhooks } from "./admission.ts";
import type { Catalog } from "./catalog.ts";
import { kindId, type ExistingObjects } from "./existing-objects.ts";
import { Overlay } from "./overlay.ts";
import { asUpdateIfStored, subjectOf, submit, type Submission } from "./submission.ts";

/** Manifests, sorted by what the operator makes of their kinds. */
export interface Classified {
  /** Those of the kinds that the operator checks or says that it reads. */
  submissions: Submission[];
  others: Manifest[];
  /** The faults of those whose `apiVersion` or `kind` looks wrong. */
  mistakes: Reported[];
  /** The existing objects with the others laid over them. The submissions join it as they are reviewed. */
  overlay: Overlay;
}

const readsAtOnce = 32;

export async function classify(
  manifests: readonly Manifest[],
  catalog: Catalog,
  existing: ExistingObjects,
  defaultNamespace: string,
): Promise<Classified> {
  const created: Submission[] = [];
  const others: Manifest[] = [];
  const mistakes: Reported[] = [];
  for (const [order, manifest] of manifests.entries()) {
    const known = catalog.find(manifest.value);
    const mistake = known ? undefined : mistakeIn(manifest, catalog);
    if (known) created.push(submit(known, manifest, order, defaultNamespace));
    else if (mistake?.severity !== "deny") others.push(manifest);
    if (mistake) mistakes.push(mistake);
  }
  reportRepeats(created);
  const submissions: Submission[] = [];
  for (let start = 0; start < created.length; start += readsAtOnce) {
    const batch = created.slice(start, start + readsAtOnce);
    submissions.push(...(await Promise.all(batch.map((submission) => asUpdateIfStored(submission, existing)))));
  }
  const overlay = new Overlay(existing, (kind) => validObjectsOf(kind, others, defaultNamespace));
  return { submissions, others, mistakes, overlay };
}

function mistakeIn(manifest: Manifest, catalog: Catalog): Reported | undefined {
  const mistake = catalog.mistakeIn(manifest.value);
  const subject = subjectOf(manifest);
  // In another tool's file, only the name of one of our kinds suggests that the document was meant for us.
  const mayBeOurs = (): boolean =>
    catalog.all.some(({ kind, isChecked }) => isChecked && kind.kind.toLowerCase() === subject.kind.toLowerCase());
  if (!mistake || (manifest.isForeign && !mayBeOurs())) return undefined;
  const severity = manifest.isForeign && mistake.severity === "deny" ? "warn" : mistake.severity;
  // Once a placeholder is filled in, a skipped object may be one of ours.
  const blamed = withPlaceholderNamed(mistake, manifest.value);
  return {
    ...blamed,
    severity: severity === "warn" && blamed !== mistake ? "unchecked" : severity,
    subject: subject.kind ? subject : undefined,
    location: manifest.locate(mistake.field),
  };
}

function reportRepeats(submissions: readonly Submission[]): void {
  const firsts = new Map<string, Submission>();
  for (const submission of submissions) {
    const { kind, key, object, isChecked, findings } = submission;
    const first = remembered(firsts, `${kindId(kind)} ${key}`, () => submission);
    if (first === submission) continue;
    const finding = { rule: "manifest/duplicate", field: "metadata.name" };
    const { file, line } = first.manifest.locate(finding.field);
    if (isChecked) {
      const message = `is already defined at ${file}:${line}`;
      findings.push({ ...finding, severity: "deny", message, fix: "Remove or rename one of the two." });
    } else if (!sameJson(object, first.object)) {
      const message = `is defined differently at ${file}:${line}, and rules see only the last copy`;
      findings.push({ ...finding, severity: "warn", message, fix: "Keep one copy, or make them the same." });
    }
  }
}

function validObjectsOf(kind: Kind, manifests: readonly Manifest[], defaultNamespace: string): KubeObject[] {
  const known = { kind, handlers: [], isChecked: false };
  return manifests.flatMap((manifest, order) => {
    if (manifest.value["apiVersion"] !== kind.apiVersion || manifest.value["kind"] !== kind.kind) return [];
    return withoutWebhooks(submit(known, manifest, order, defaultNamespace)).admitted ?? [];
  });
}
