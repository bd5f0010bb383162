import type { Assembly } from "../operator/operator.ts";
import { unknownUser } from "../runtime/admission/requester.ts";
import { sameJson } from "../runtime/base/json.ts";
import { kinds } from "../runtime/kube/builtin-kinds.ts";
import { sameKind, type Kind } from "../runtime/kube/kind.ts";
import type { KubeObject } from "../runtime/kube/object.ts";
import { unbuiltKustomization } from "./files/kustomization.ts";
import type { Manifest, Manifests } from "./files/manifests.ts";
import type { Change, Report, Reported } from "./report.ts";
import { withoutWebhooks, type Prediction } from "./review/admission.ts";
import { Catalog } from "./review/catalog.ts";
import { kindId, remembered, type ExistingObjects } from "./review/existing-objects.ts";
import { Overlay } from "./review/overlay.ts";
import { settle } from "./review/settle.ts";
import { overStored, subjectOf, submit, type Submission } from "./review/submission.ts";

export interface Checked {
  report: Required<Report>;
  /** The cluster as it would be with the files applied. */
  overlay: Overlay;
}

const readsAtOnce = 32;

/** Gives every manifest the verdict that the API server and the operator's webhooks would give it. */
export async function check(
  assembly: Assembly,
  read: Manifests,
  existing: ExistingObjects,
  user = unknownUser,
): Promise<Checked> {
  const { created, others, mistakes } = classify(read.manifests, new Catalog(assembly));
  reportRepeats(created);
  const submissions: Submission[] = [];
  for (let start = 0; start < created.length; start += readsAtOnce) {
    const batch = created.slice(start, start + readsAtOnce);
    submissions.push(...(await Promise.all(batch.map((submission) => overStored(submission, existing)))));
  }
  const overlay = new Overlay(existing, (kind) => wellFormed(kind, others));
  const predictions = [...(await settle(submissions, overlay, user))];
  const findings = predictions.flatMap(([{ subject, manifest }, prediction]) =>
    prediction.findings.map((finding) => ({ ...finding, subject, location: manifest.locate(finding.field) })),
  );
  const checked = submissions.filter(({ isChecked }) => isChecked).length;
  const unbuilt = checked === 0 ? unbuiltKustomization(read, assembly.name) : undefined;
  const report = {
    findings: inFileOrder([...read.faults, ...mistakes, ...findings].concat(unbuilt ?? []), read.files),
    changes: predictions.flatMap(([submission, prediction]) => changeOf(submission, prediction) ?? []),
    checked,
    skipped: submissions.length - checked + others.length,
    isPartial: !existing.isComplete,
  };
  return { report, overlay };
}

function classify(
  manifests: readonly Manifest[],
  catalog: Catalog,
): { created: Submission[]; others: Manifest[]; mistakes: Reported[] } {
  const created: Submission[] = [];
  const others: Manifest[] = [];
  const mistakes: Reported[] = [];
  for (const [order, manifest] of manifests.entries()) {
    const known = catalog.find(manifest.value);
    const mistake = known ? undefined : catalog.mistakeIn(manifest.value);
    if (known) created.push(submit(known, manifest, order));
    else if (mistake?.severity !== "deny") others.push(manifest);
    if (!mistake) continue;
    const subject = subjectOf(manifest);
    mistakes.push({
      ...mistake,
      subject: subject.kind ? subject : undefined,
      location: manifest.locate(mistake.field),
    });
  }
  return { created, others, mistakes };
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

function wellFormed(kind: Kind, manifests: readonly Manifest[]): KubeObject[] {
  return manifests.flatMap((manifest, order) => {
    if (manifest.value["apiVersion"] !== kind.apiVersion || manifest.value["kind"] !== kind.kind) return [];
    return withoutWebhooks(submit({ kind, handlers: [], isChecked: false }, manifest, order)).admitted ?? [];
  });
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
