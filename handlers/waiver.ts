import { closest, distance } from "fastest-levenshtein";
import { Guardrail, ruleNamesOf } from "../apis/guardrail.ts";
import { Waiver, waiverFor } from "../apis/waiver.ts";
import { defineHandler, parseDuration, type Fault, type Handler, type HandlerSpec, type RuleInfo } from "../index.ts";
import { isByController, provenOwner, type ControllerAccounts } from "./resolved/owner.ts";
import type { Runnable } from "./resolved/view.ts";

/** What a Waiver's `rules` can name. */
export interface KnownRules {
  /** The rules of Configurations and CloudResources. */
  waivable: readonly RuleInfo[];
  all: readonly RuleInfo[];
}

const dayMs = 86_400_000;
const guardrailId = /^guardrail\/([^/*]+)\/([^/*]+)$/;

/** The value of `--max-waiver-duration`, in milliseconds. */
function parseWaiverDuration(text: string): number {
  const [, days = "0", rest = ""] = /^(?:(\d+)d)?(\d.*)?$/.exec(text) ?? [];
  const restMs = /^\d+d$/.test(text) ? 0 : parseDuration(rest);
  if (restMs !== undefined) return Number(days) * dayMs + restMs;
  throw new Error(`--max-waiver-duration takes days, hours or minutes, such as 90d or 36h, not "${text}"`);
}

/** JavaScript also reads "5", a time with no zone, and 30 February. */
function isDateOrTime(text: string): boolean {
  const [, day] = /^(\d{4}-\d\d-\d\d)(?:T[\d:.]+(?:Z|[+-]\d\d:\d\d))?$/i.exec(text) ?? [];
  return day !== undefined && new Date(day).toJSON()?.startsWith(day);
}

/** Finds the Waiver that excuses a denial. Of several, it names the one that lasts longest. */
export function waiving(accounts: ControllerAccounts): NonNullable<HandlerSpec<Runnable>["waive"]> {
  return async ({ rule, request, now }, cluster) => {
    const own = await waiverFor(rule, request.object, now, cluster);
    const order = !own && (await provenOwner(request.object, () => isByController(request, accounts), cluster));
    const waiver = order ? await waiverFor(rule, order, now, cluster) : own;
    if (!waiver) return undefined;
    const { expires } = waiver.spec;
    return { reason: `waived by Waiver ${waiver.metadata.name} until ${expires}`, until: new Date(expires) };
  };
}

export function waiverHandler(maxDuration: string, known: () => KnownRules): Handler<Waiver> {
  const maxMs = parseWaiverDuration(maxDuration);
  return defineHandler(Waiver, {
    reads: [Guardrail],
    rules: [
      {
        id: "waiver/rules",
        description: "Each id is that of a rule, and no rule is one that is always enforced.",
        fix: "A rule's id ends each of its messages, and the rule reference lists them all.",
        check: ({ object }) => idFaults(object, known()),
      },
      {
        id: "waiver/names",
        description:
          "It has `names`, each a name or the start of one and `*`. One stored without them covers its namespace.",
        fix: 'List the objects, or write names: ["*"] for the whole namespace.',
        alwaysEnforced: true,
        *check({ object: { metadata, spec }, oldObject }) {
          // An audit presents a stored Waiver as a create.
          const stored = oldObject?.spec ?? (metadata.resourceVersion ? spec : undefined);
          const wasSo = stored && !stored.names && stored.namespace === spec.namespace;
          if (!spec.names && !wasSo) yield { field: "spec.names", message: "a value is required" };
          for (const [index, name] of (spec.names ?? []).entries()) {
            if (/^[a-z\d.-]*\*?$/.test(name)) continue;
            const message = "no object has such a name, and * may stand only at the end";
            yield { field: `spec.names[${index}]`, message, warning: stored?.names?.includes(name) };
          }
        },
      },
      {
        id: "waiver/expiry",
        description: "It expires at a date or a time within the longest duration allowed.",
        fix: "Choose an earlier date, and renew the Waiver if it is still needed then.",
        override: "Flag `--max-waiver-duration`.",
        check({ object: { spec } }) {
          const left = Date.parse(spec.expires) - Date.now();
          if (Number.isNaN(left) || !isDateOrTime(spec.expires)) {
            return {
              field: "spec.expires",
              message: "this is no date",
              fix: "Write it as 2030-01-15, or as 2030-01-15T12:00:00Z.",
            };
          }
          return left > maxMs ? { field: "spec.expires", message: `this is more than ${maxDuration} away` } : undefined;
        },
      },
      {
        id: "waiver/expired",
        severity: "warn",
        description: "It has not expired.",
        fix: "Delete it, or give it a later date.",
        check: ({ object: { spec } }) =>
          Date.parse(spec.expires) <= Date.now()
            ? { field: "spec.expires", message: "this has passed, so nothing is waived" }
            : undefined,
      },
      {
        id: "waiver/guardrail-exists",
        severity: "warn",
        description: "Each Guardrail rule that it names exists.",
        fix: "Check the spelling: kubectl get guardrails -o wide lists them.",
        async check({ object: { spec } }, cluster) {
          const named = spec.rules.map((id) => guardrailId.exec(id));
          const guardrails = named.some(Boolean) ? await cluster.list(Guardrail) : [];
          return named.flatMap((parts, index) => {
            if (!parts) return [];
            const [, name, rule] = parts;
            const guardrail = guardrails.find(({ metadata }) => metadata.name === name);
            if (guardrail && ruleNamesOf(guardrail).includes(rule ?? "")) return [];
            const message = guardrail ? `Guardrail ${name} has no rule ${rule}` : `there is no Guardrail ${name}`;
            return { field: `spec.rules[${index}]`, message };
          });
        },
      },
    ],
  });
}

function* idFaults({ spec }: Waiver, { waivable, all }: KnownRules): Generator<Fault> {
  for (const [index, id] of spec.rules.entries()) {
    if (guardrailId.test(id)) continue;
    const field = `spec.rules[${index}]`;
    const rule = id.includes("*") ? undefined : all.find((known) => known.id === id);
    if (!rule) yield { field, message: `there is no rule ${id}`, fix: adviceOn(id, waivable) };
    else if (rule.alwaysEnforced) yield { field, message: `${id} is always enforced`, fix: "Remove it from the list." };
    else if (!waivable.includes(rule)) {
      const message = `${id} judges no Configuration or CloudResource, so this has no effect`;
      yield { field, message, fix: "Relax it in the live settings instead.", warning: true };
    }
  }
}

function adviceOn(unknownId: string, waivable: readonly RuleInfo[]): string {
  if (unknownId.startsWith("guardrail/")) return "Name one rule, as guardrail/GUARDRAIL/RULE.";
  const ids = waivable.filter(({ alwaysEnforced, id }) => !alwaysEnforced && !id.includes("*")).map(({ id }) => id);
  const nearest = closest(unknownId, ids);
  const isForeign = guardrailId.test(`guardrail/${unknownId}`) && distance(unknownId, nearest) > nearest.length / 2;
  return `Did you mean ${isForeign ? `guardrail/${unknownId}` : nearest}?`;
}
