import type { Report, Reported } from "../report.ts";
import { jsonPatch } from "../../../runtime/base/json-patch.ts";
import { stringifyJson } from "../../../runtime/base/json.ts";
import { printable } from "../../../runtime/base/text.ts";

/** The report for programs. Every key is always there, and null where it does not apply. */
export function asJson({ findings, changes }: Report): string {
  return jsonLine({
    findings: findings.map(({ rule, severity, field, message, ...where }) => {
      return { rule, severity, field, message, ...whereabouts(where) };
    }),
    changes: changes?.map((change) => ({ ...whereabouts(change), patch: jsonPatch(change.before, change.after) })),
  });
}

/** JSON leaves some characters as they are that a terminal would obey. Their escapes mean the same to a parser. */
export function jsonLine(value: object): string {
  return `${printable(stringifyJson(value))}\n`;
}

function whereabouts({ subject, location }: Pick<Reported, "subject" | "location">): object {
  return {
    kind: subject?.kind ?? null,
    name: subject?.name ?? null,
    namespace: subject?.namespace ?? null,
    file: location?.file ?? null,
    line: location?.line ?? null,
    column: location?.column ?? null,
  };
}
