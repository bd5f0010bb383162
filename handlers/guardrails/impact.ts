import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import type { Guardrail } from "../../apis/guardrail.ts";
import { sizeExcess } from "../../apis/limits.ts";
import { waiverFor } from "../../apis/waiver.ts";
import {
  giveWay,
  isAbridged,
  type AdmissionRequest,
  type Fault,
  type Kind,
  type Reader,
  type Rule,
} from "../../index.ts";
import { describeObjects } from "../checks/in-use.ts";
import { provenOwner } from "../resolved/owner.ts";
import { Subject, WholeCloudResource, WholeConfiguration } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import { Match } from "./match.ts";
import type { PreparedGuardrail, PreparedRule } from "./prepared.ts";

// The caches keep no variables, so each object that matches is read live. These bound the time and memory of a search.
// The bounds are checked between batches, so `readsAtOnce` must divide `most.objects`.
const readsAtOnce = 2;
const most = { searchedCharacters: 50_000_000, rulesRun: 25_000, objects: 500, abridged: 3 };
const large = { values: 2000, characters: 50_000, weight: 64 };

/** A change to the cluster, and the stored objects that it may touch. */
export interface Change {
  field: string;
  candidates: readonly Runnable[];
  after: Reader;
  /** If given, what a rule refused before is left out. */
  before?: Reader;
  /** The object as its next write would leave it. */
  rewritten?: (object: Runnable, cluster: Reader) => Promise<Runnable>;
}

/** An audit presents a stored object as a create, and reports the violators themselves. */
export function changesNothing({ operation, object, specUnchanged }: AdmissionRequest): boolean {
  return specUnchanged || (operation === "create" && !!object.metadata.resourceVersion);
}

/** The stored CloudResources and Configurations, as the caches keep them. One that is abridged may pass any test. */
export async function runnablesWhere(
  cluster: Reader,
  test?: (object: Runnable) => boolean | Promise<boolean>,
): Promise<Runnable[]> {
  const lists = [CloudResource, Configuration].map((kind) => cluster.list(kind as Kind<Runnable>, { expect: "none" }));
  const [all, found] = [(await Promise.all(lists)).flat(), [] as Runnable[]];
  if (!test) return all;
  for (const object of all) {
    await giveWay(cluster);
    if (isAbridged(object) || (await test(object))) found.push(object);
  }
  return found;
}

export const matchesSomething: Rule<Guardrail> = {
  id: "guardrail/matches-something",
  severity: "warn",
  description: "If Configurations or CloudResources are stored, its `match` selects at least one.",
  fix: "Check its selectors and patterns for a typo.",
  async check(request, cluster) {
    const match = new Match(request.object.spec.match);
    if (changesNothing(request) || match.mistakes.length > 0) return;
    const stored = await runnablesWhere(cluster);
    const { matching, isComplete } = await firstMatching([{ match }], stored, cluster, 1);
    if (stored.length === 0 || matching.length > 0 || !isComplete) return;
    return { field: "spec.match", message: "this matches nothing among the stored Configurations and CloudResources" };
  },
};

/** For each rule, a fault that names the objects that break it after the change, and that no Waiver covers. */
export async function breachesBy(
  { field, candidates, after, before, rewritten = (object) => Promise.resolve(object) }: Change,
  guardrails: readonly PreparedGuardrail[],
  fieldOf: (rule: PreparedRule) => string = () => field,
): Promise<Fault[]> {
  const { matching, isComplete } = await firstMatching(guardrails, candidates, after, most.objects + 1);
  /** The message is the rule's about the first object, which shows an expression that fails. */
  const breaches = new Map<PreparedRule, { objects: Runnable[]; message: string }>();
  for (let rulesRun = 0; matching.length > 0 && rulesRun < most.rulesRun;) {
    const batch = matching.splice(0, readsAtOnce);
    for (const [index, object] of (await Promise.all(batch.map(([one]) => readWhole(one, after)))).entries()) {
      if (!object) continue;
      const subject = new Subject(await rewritten(object, after), after);
      const old = before && new Subject(await rewritten(object, before), before);
      const rules =
        batch[index]?.[1].flatMap((guardrail) => guardrail.rules.map((rule) => ({ guardrail, rule }))) ?? [];
      // A rule that needs the variables meets this failure again.
      const view = await subject.resolve(["variables"]).catch(() => {});
      const weight = sizeExcess("", large, object, view?.variables?.values) ? large.weight : 1;
      rulesRun += Math.max(rules.length, most.rulesRun / most.objects) * weight;
      for (const { guardrail, rule } of rules) {
        await giveWay(after);
        const fault = await guardrail.judge(rule, subject);
        if (!fault || (old && (await guardrail.judge(rule, old)))) continue;
        if (rule.info.severity === "deny" && (await waiverFor(rule.info.id, object, new Date(), after))) continue;
        if (!breaches.get(rule)?.objects.push(object))
          breaches.set(rule, { objects: [object], message: fault.message });
      }
    }
  }
  const faults = [...breaches].map(([rule, { objects, message }]) => {
    // kubectl shows a repeated warning once, so each names its rule.
    const outcome = `${rule.info.id} would ${rule.info.severity === "warn" ? "warn of" : "refuse"}`;
    return {
      field: fieldOf(rule),
      message: `${outcome} ${describeObjects(objects)} at the next spec change or approval: ${message}`,
    };
  });
  if (isComplete && matching.length === 0) return faults;
  return [...faults, { field, message: "it matches too many objects to check them all here" }];
}

/** The first objects that any of the Guardrails match, each with those that do. */
async function firstMatching<G extends { match: Match }>(
  guardrails: readonly G[],
  candidates: readonly Runnable[],
  cluster: Reader,
  wanted: number,
): Promise<{ matching: [Runnable, G[]][]; isComplete: boolean }> {
  const matching: [Runnable, G[]][] = [];
  let [searched, abridged] = [0, 0];
  for (const listed of candidates) {
    if (matching.length === wanted || searched > most.searchedCharacters) return { matching, isComplete: false };
    await giveWay(cluster);
    if (isAbridged(listed) && ++abridged > most.abridged) continue;
    const object = isAbridged(listed) ? await readWhole(listed, cluster) : listed;
    // A generated Configuration is judged through its CloudResource.
    if (!object || (await provenOwner(object, () => false, cluster))) continue;
    const selecting = guardrails.filter(({ match }) => match.selects(object));
    const view = await new Subject(object, cluster).resolve(new Set(selecting.flatMap(({ match }) => match.parts)));
    const found = view ? selecting.filter(({ match }) => match.matches(view)) : [];
    for (const { match } of selecting) searched += match.patternCount * (view?.module?.length ?? 0);
    if (found.length > 0) matching.push([object, found]);
  }
  return { matching, isComplete: abridged <= most.abridged };
}

function readWhole({ kind, metadata }: Runnable, cluster: Reader): Promise<Runnable | undefined> {
  const whole = kind === CloudResource.kind ? WholeCloudResource : WholeConfiguration;
  return cluster.get(whole as Kind<Runnable>, metadata);
}
