import type { PatchOperation } from "../base/json-patch.ts";
import { stringifyJson, type JsonObject } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { isDenial, isOverflow, type Finding } from "./finding.ts";
import type { Write } from "./request.ts";
import { reviewVersion, type Review } from "./review.ts";

/** The most characters of each part of a line. */
type Widths = Record<"field" | "message" | "fix", number>;

const maxCauses = 100;
const maxWarnings = 20;
const denialWidths: Widths = { field: 1000, message: 1000, fix: 1000 };
const warningWidths: Widths = { field: 120, message: 450, fix: 250 };
// Past 4,096 characters of warnings in one request, the API server cuts each to 256. Both phases share that allowance.
const warningCharacters = { mutate: 1000, validate: 3000 };
const roomForCount = 40;

/** The body of the reply to an AdmissionReview. The same faults always give the same words. */
export function replyTo(
  { uid, request }: Review,
  phase: keyof typeof warningCharacters,
  found: readonly Finding[],
  { patch = [], receipt }: { patch?: readonly PatchOperation[]; receipt?: string | undefined } = {},
): string {
  const findings = withoutGeneratedName(found, request);
  const denials = findings.filter(isDenial);
  const warnings = warningLines(
    findings.filter((finding) => !isDenial(finding)),
    warningCharacters[phase],
  );
  // The receipt goes first, because the API server drops the last warnings when there are too many.
  if (receipt) warnings.unshift(receipt);
  const response: JsonObject = { uid, allowed: denials.length === 0 };
  if (warnings.length > 0) response["warnings"] = warnings;
  if (denials.length > 0) response["status"] = refusal(request, denials);
  else if (patch.length > 0) {
    Object.assign(response, { patchType: "JSONPatch", patch: Buffer.from(stringifyJson(patch)).toString("base64") });
  }
  return JSON.stringify({ apiVersion: reviewVersion, kind: "AdmissionReview", response });
}

/** What is wrong, what to do, and the rule's id. */
export function explain({ message, fix, rule }: Finding, widths = denialWidths): string {
  return `${printable(message, widths.message)}.${fix ? ` ${printable(fix, widths.fix)}` : ""} [${rule}]`;
}

function lineOf(finding: Finding, widths: Widths): string {
  return `${finding.field && `${printable(finding.field, widths.field)}: `}${explain(finding, widths)}`;
}

function countOfRest(all: readonly Finding[], shown: number, noun: string): string {
  const isCut = all.some(isOverflow);
  const rest = all.length - shown - (isCut ? 1 : 0);
  return `and ${isCut ? "over " : ""}${rest} more ${noun}${rest === 1 ? "" : "s"}`;
}

/** Each rule's first warning is given room before any rule's second, so that a noisy rule hides no other. */
function warningLines(warnings: readonly Finding[], characters: number): string[] {
  if (warnings.length === 0) return [];
  const firsts = new Map(warnings.toReversed().map((finding) => [finding.rule, finding]));
  const lines = new Map<Finding, string>();
  let room = characters - roomForCount;
  for (const finding of new Set([...[...firsts.values()].reverse(), ...warnings.slice(0, maxWarnings)])) {
    const line = lineOf(finding, warningWidths);
    if (line.length > room || lines.size === maxWarnings) continue;
    lines.set(finding, line);
    room -= line.length;
  }
  const shown = warnings.flatMap((finding) => lines.get(finding) ?? []);
  return shown.length < warnings.length ? [...shown, countOfRest(warnings, shown.length, "warning")] : shown;
}

/** The name that the API server made from `generateName`, if it did. It differs at each try. */
function generatedName({ operation, object: { metadata } }: Write): string | undefined {
  const prefix = operation === "create" && metadata.generateName?.slice(0, 58);
  return prefix && metadata.name?.slice(0, -5) === prefix ? metadata.name : undefined;
}

// A controller that copies our reply into a status would otherwise start itself again at each try, for ever.
function withoutGeneratedName(findings: readonly Finding[], request: Write): readonly Finding[] {
  const name = generatedName(request);
  if (!name) return findings;
  const stable = (text: string): string => text.replaceAll(name, () => name.slice(0, -5));
  return findings.map(({ message, fix, ...rest }) => ({ ...rest, message: stable(message), fix: fix && stable(fix) }));
}

function refusal(request: Write, denials: readonly Finding[]): JsonObject {
  const { apiVersion, kind, metadata } = request.object;
  const name = printable((generatedName(request) ? undefined : metadata.name) ?? metadata.generateName ?? "", 253);
  const details = { group: apiVersion.split("/").at(-2) ?? "", kind, name };
  const shown = denials.slice(0, maxCauses);
  const rest = denials.length > maxCauses ? [countOfRest(denials, maxCauses, "fault")] : [];
  const list = (findings: Finding[]): string =>
    [...findings.map((finding) => lineOf(finding, denialWidths)), ...rest].join("; ");
  const isDelete = request.operation === "delete";
  // An exec or an eviction stores no object that could be invalid.
  if (isDelete || (request.subresource && request.operation === "create")) {
    // Nothing is wrong with the name, which rules on deletion commonly give for want of a field.
    const reasons = shown.map((finding) => (finding.field === "metadata.name" ? { ...finding, field: "" } : finding));
    const what = isDelete
      ? `${kind} "${name}" cannot be deleted`
      : `${request.subresource} is refused for Pod "${name}"`;
    const message = `${what}: ${list(reasons)}`;
    return { status: "Failure", code: 403, reason: "Forbidden", message, details };
  }
  // With code 422 and causes, kubectl prints one "field: message" line a fault. With 403 it would dump the patch.
  const cause = (field: string, message: string): JsonObject => {
    return { reason: "FieldValueInvalid", field: printable(field, denialWidths.field) || "(object)", message };
  };
  const causes = [...shown.map((one) => cause(one.field, explain(one))), ...rest.map((count) => cause("", count))];
  const message = `${kind} "${name}" is invalid: ${list(shown)}`;
  return { status: "Failure", code: 422, reason: "Invalid", message, details: { ...details, causes } };
}
