import type { ReviewContext } from "../../../runtime/admission/context.ts";
import { isDenial, Unanswerable, type Finding } from "../../../runtime/admission/finding.ts";
import { runPipeline } from "../../../runtime/admission/pipeline.ts";
import { writeOf } from "../../../runtime/admission/request.ts";
import { unknownUser } from "../../../runtime/admission/requester.ts";
import { sameJson } from "../../../runtime/base/json.ts";
import { messageOf } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { ownSchemaOf, type Kind } from "../../../runtime/kube/kind.ts";
import { refOf, type KubeObject } from "../../../runtime/kube/object.ts";
import type { UserInfo } from "../../../runtime/kube/permissions.ts";
import { decodeObject, objectFaults, schemaOf, withStatusOf } from "../../../runtime/simulator/object-validation.ts";
import { asStored } from "../../../runtime/simulator/stored-form.ts";
import { validationRuleFaults } from "../../../runtime/simulator/validation-rules.ts";
import type { Reported } from "../report.ts";
import type { Overlay } from "./overlay.ts";
import { findingOf, inVersion, type Submission } from "./submission.ts";
import { offlineContext, View, type ObjectsRead, type ReviewedObject } from "./view.ts";

/** What would become of one manifest. */
export interface Prediction {
  findings: Reported[];
  /** What lookups find once it is applied. Nothing when it is refused. */
  admitted: KubeObject | undefined;
  /** The object after the mutations, if they change it. */
  mutated: KubeObject | undefined;
  /** A change to one of these kinds may change the prediction. */
  kindsRead: ReadonlySet<string>;
}

export interface ReviewOptions {
  /** The user who applies the files, if that is known. */
  user?: UserInfo | undefined;
  /** The live settings. Without them, every rule has its declared severity. */
  modeOf?: ReviewContext["modeOf"];
  /** For objects that are taken to exist: they are mutated and held to their schema, and nothing more. */
  only?: "mutate";
  /** Collects the objects that the rules read. */
  objectsRead?: ObjectsRead;
}

/** What would become of the manifest if there were no webhooks. */
export function withoutWebhooks(submission: Submission): Prediction {
  const { object } = submission;
  const { findings, prepared } = object ? validateSchema(submission, object) : { findings: [], prepared: undefined };
  const all = [...submission.findings, ...findings];
  const admitted = prepared && !findings.some(breaksSchema) && !all.some(isDenial) ? asStored(prepared) : undefined;
  return { findings: all, admitted, mutated: undefined, kindsRead: new Set() };
}

/** Runs the pipeline as the API server would, which checks the schema between the mutations and the rules. */
export async function admit(submission: Submission, overlay: Overlay, options: ReviewOptions): Promise<Prediction> {
  const { user = unknownUser, modeOf, only, objectsRead } = options;
  const { kind, key, order, object, handlers, stored: oldObject } = submission;
  if (!object || !submission.isChecked) return withoutWebhooks(submission);
  const reviewed: ReviewedObject = { kind, key, order, kindsRead: new Set(), objectsRead, lacking: [] };
  // Handlers see the kind's own version, and the schema is that of the manifest's.
  const hub = converted(kind, object, kind.apiVersion);
  let mutated = object;
  let schema: ReturnType<typeof validateSchema> | undefined;
  const checkSchema = (result: KubeObject): { findings: Finding[]; object: KubeObject | undefined } => {
    const isChanged = !(hub instanceof Error) && !sameJson(hub, result);
    const back = isChanged ? converted(kind, result, object.apiVersion) : object;
    if (back instanceof Error) return { findings: [conversionFinding(back)], object: undefined };
    if (isChanged) mutated = decodeObject(kind, back).object;
    schema = validateSchema(submission, mutated);
    return { findings: schema.findings, object: schema.prepared };
  };
  // Before the schema is checked, only the types of the operator's own kinds can be relied on.
  const isUnvalidated = (): boolean =>
    schema ? !ownSchemaOf(kind) || schema.findings.some(breaksSchema) : !kind.definition;
  const context = offlineContext(overlay.existing, () => new View(overlay, reviewed, isUnvalidated()));
  const { findings } =
    hub instanceof Error
      ? checkSchema(object)
      : await runPipeline(handlers, writeOf(hub, { oldObject, user }), { ...context, modeOf }, { checkSchema, only });
  if (!only && !findings.some((found) => isDenial(found) && found.field === "metadata.namespace")) {
    findings.push(...(await namespaceFindings(object, overlay, reviewed)));
  }
  const all = [...submission.findings, ...findings];
  const accepted = schema && !schema.findings.some(breaksSchema) && !all.some(isDenial) ? schema.prepared : undefined;
  return {
    findings: all.map((found) => (found.severity === "unchecked" ? withLack(found, reviewed) : found)),
    admitted: accepted && asStored(accepted),
    mutated: sameJson(object, mutated) ? undefined : mutated,
    kindsRead: reviewed.kindsRead,
  };
}

function withLack(finding: Finding, { lacking = [] }: ReviewedObject): Reported {
  const isUndecided = finding.message.startsWith("not checked, since a mutation");
  return { ...finding, lacks: lacking.find((reason) => isUndecided || finding.message.includes(reason)) };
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
  if (findings.length === 0) findings.push(...validationRuleFindings(submission, object, old));
  const name = object.metadata.name || refOf(key).name;
  const hub = converted(kind, { ...object, metadata: { ...object.metadata, name } }, kind.apiVersion);
  if (!(hub instanceof Error)) return { findings, prepared: hub };
  return { findings: findings.some(breaksSchema) ? findings : [conversionFinding(hub)], prepared: undefined };
}

function validationRuleFindings({ kind, isChecked }: Submission, object: KubeObject, old?: KubeObject): Finding[] {
  // A gate on `unchecked` is about the operator's kinds, and should not stop at every other kind that has such rules.
  const unchecked = {
    severity: isChecked ? "unchecked" : "warn",
    fix: "Try it with kubectl apply --dry-run=server.",
  } as const;
  const faults = validationRuleFaults(schemaOf(kind, object.apiVersion), object, old);
  return Array.from(faults, ({ isUnchecked, ...fault }) => {
    return { rule: "schema/validation-rules", severity: "deny", ...fault, ...(isUnchecked && unchecked) };
  });
}

/** A rule that could not be run says nothing against the object. */
function breaksSchema(finding: Finding): boolean {
  return finding.rule !== "schema/validation-rules" || isDenial(finding);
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

// Only --cluster or --complete can show that a Namespace is missing.
async function namespaceFindings(
  { metadata }: KubeObject,
  overlay: Overlay,
  reviewed: ReviewedObject,
): Promise<Finding[]> {
  const { namespace: name } = metadata;
  if (!name || !overlay.existing.isComplete) return [];
  const finding = { rule: "manifest/namespace", field: "metadata.namespace" };
  try {
    if (await new View(overlay, { ...reviewed, objectsRead: undefined }).get(kinds.Namespace, { name })) return [];
  } catch (error) {
    if (!(error instanceof Unanswerable)) throw error;
    return [{ ...finding, severity: "unchecked", message: `not checked: ${error.message}` }];
  }
  return [{ ...finding, severity: "deny", message: `there is no Namespace ${name}`, fix: "Add it to the files." }];
}
