import { isDenial, Unanswerable, type Finding } from "../../runtime/admission/finding.ts";
import { mutate, type Mutated } from "../../runtime/admission/mutate.ts";
import { requestFor } from "../../runtime/admission/request.ts";
import { validate } from "../../runtime/admission/validate.ts";
import { ancestorsOf, isAtOrBelow } from "../../runtime/base/field-path.ts";
import { sameJson } from "../../runtime/base/json.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import type { Kind } from "../../runtime/kube/kind.ts";
import { refOf, type KubeObject } from "../../runtime/kube/object.ts";
import { decodeObject, objectFaults, withStatusOf } from "../apiserver/object-validation.ts";
import { asStored } from "../apiserver/stored-form.ts";
import { isSentTo } from "./catalog.ts";
import type { Overlay } from "./overlay.ts";
import { findingOf, inVersion, type Submission } from "./submission.ts";
import { View, type Viewer } from "./view.ts";

/** What would become of one manifest. */
export interface Outcome {
  findings: Finding[];
  /** What lookups find once it is applied. Nothing when it is refused. */
  admitted: KubeObject | undefined;
  /** The object after the mutations, if they change it. */
  mutated: KubeObject | undefined;
  /** A change to one of these kinds may change the outcome. */
  kindsRead: ReadonlySet<string>;
}

/** The outcome if there were no webhooks. */
export function withoutWebhooks(submission: Submission): Outcome {
  const { object } = submission;
  const { findings, prepared } = object ? validateSchema(submission, object) : { findings: [], prepared: undefined };
  const all = together(submission, findings);
  const admitted = prepared && findings.length === 0 && !all.some(isDenial) ? asStored(prepared) : undefined;
  return { findings: all, admitted, mutated: undefined, kindsRead: new Set() };
}

/** Follows the API server: mutations, then the schema and metadata, then the rules. */
export async function admit(submission: Submission, overlay: Overlay): Promise<Outcome> {
  const { kind, key, order, object, stored: oldObject } = submission;
  if (!object || !submission.isChecked) return withoutWebhooks(submission);
  const handler = submission.handler && isSentTo(submission.handler, object) ? submission.handler : undefined;
  const viewer: Viewer = { kind, key, order, kindsRead: new Set() };
  const mutation = await mutated({ ...submission, handler }, object, () => new View(overlay, viewer, !kind.definition));
  const excuse = (finding: Finding): Finding => excused(finding, mutation.undecided);
  const { findings: faults, prepared } = validateSchema(submission, mutation.object);
  const refusals = mutation.findings.filter(isDenial);
  const isNews = ({ field }: Finding): boolean => !refusals.some((had) => had.field === field);
  const findings = [...mutation.findings, ...faults.filter(isNews)].map(excuse);
  if (handler && prepared && refusals.length === 0 && !findings.some(isDenial)) {
    const reader = (): View => new View(overlay, viewer, faults.length > 0 || !kind.definition);
    for (const found of await validate(handler, requestFor(prepared, { oldObject }), { reader })) {
      findings.push(excuse(found));
    }
  }
  if (!findings.some((found) => isDenial(found) && found.field === "metadata.namespace")) {
    findings.push(...(await namespaceFindings(object, overlay, viewer)));
  }
  const all = together(submission, findings);
  return {
    findings: all,
    admitted: prepared && faults.length === 0 && !all.some(isDenial) ? asStored(prepared) : undefined,
    mutated: sameJson(object, mutation.object) ? undefined : mutation.object,
    kindsRead: viewer.kindsRead,
  };
}

// The keys of a map that should be no map are unknown fields too, which would only distract.
function together({ findings: early }: Submission, findings: Finding[]): Finding[] {
  const all = [...early, ...findings];
  const mistyped = new Set(
    all.filter((found) => found.rule === "schema/type" && isDenial(found)).map(({ field }) => field),
  );
  const isEcho = ({ rule, field }: Finding): boolean =>
    rule === "schema/unknown-field" && ancestorsOf(field).some((ancestor) => mistyped.has(ancestor));
  return all.filter((finding) => !isEcho(finding));
}

/** Mutations see the kind's own version. The result is in the manifest's again. */
async function mutated(
  { kind, handler, stored }: Submission,
  object: KubeObject,
  reader: () => View,
): Promise<Mutated> {
  const untouched = { object, findings: [], undecided: [] };
  if (!handler?.plan.mutations.length) return untouched;
  const hub = converted(kind, object, kind.apiVersion);
  if (hub instanceof Error) return untouched;
  const result = await mutate(handler, requestFor(hub, { oldObject: stored }), { reader });
  if (sameJson(hub, result.object)) return { ...result, object };
  const back = converted(kind, result.object, object.apiVersion);
  if (back instanceof Error) return { ...result, object, findings: [...result.findings, conversionFinding(back)] };
  return { ...result, object: decodeObject(kind, back).object };
}

/** `prepared` is the object as the validating webhook would get it. */
function validateSchema(
  submission: Submission,
  given: KubeObject,
): { findings: Finding[]; prepared: KubeObject | undefined } {
  const { kind, key, stored } = submission;
  const old = stored && inVersion(kind, stored, given.apiVersion);
  const object = withStatusOf(kind, given, old);
  const findings = objectFaults(kind, object, old).map((fault) => findingOf(fault, submission));
  const name = object.metadata.name || refOf(key).name;
  const hub = converted(kind, { ...object, metadata: { ...object.metadata, name } }, kind.apiVersion);
  if (!(hub instanceof Error)) return { findings, prepared: hub };
  return { findings: findings.length > 0 ? findings : [conversionFinding(hub)], prepared: undefined };
}

function converted(kind: Kind, object: KubeObject, apiVersion: string): KubeObject | Error {
  try {
    return inVersion(kind, object, apiVersion);
  } catch (cause) {
    return new Error(`cannot be converted to ${apiVersion}: ${messageOf(cause)}`, { cause });
  }
}

function conversionFinding({ message }: Error): Finding {
  return { rule: "manifest/conversion", severity: "deny", field: "", message };
}

/** A fault in a field that a mutation might have set is no proof of anything. */
function excused(finding: Finding, undecided: readonly string[]): Finding {
  const isOpen = finding.severity !== "unchecked" && undecided.some((field) => isAtOrBelow(finding.field, field));
  if (!isOpen) return finding;
  const message = `not checked, since a mutation may set it (as written: ${finding.message})`;
  return { ...finding, severity: "unchecked", message };
}

// Only a cluster, or the word that the files are everything, can show that a Namespace is missing.
async function namespaceFindings({ metadata }: KubeObject, overlay: Overlay, viewer: Viewer): Promise<Finding[]> {
  const { namespace: name } = metadata;
  if (!name || !overlay.backdrop.isComplete) return [];
  const finding = { rule: "manifest/namespace", field: "metadata.namespace" };
  try {
    if (await new View(overlay, viewer).get(kinds.Namespace, { name })) return [];
  } catch (error) {
    if (!(error instanceof Unanswerable)) throw error;
    return [{ ...finding, severity: "unchecked", message: `not checked: ${error.message}` }];
  }
  return [{ ...finding, severity: "deny", message: `there is no Namespace ${name}`, fix: "Add it to the files." }];
}
