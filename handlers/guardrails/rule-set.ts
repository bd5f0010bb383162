import { Guardrail, guardrailRuleId, ruleNamesOf } from "../../apis/guardrail.ts";
import { approvesRun } from "../../apis/run.ts";
import { sameJson, type AdmissionRequest, type Reader, type Rule, type RuleSet } from "../../index.ts";
import { isByController, type ControllerAccounts } from "../resolved/owner.ts";
import { Subject } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import { prepare, variablesNamedBy } from "./prepared.ts";

/** The rules of every stored Guardrail. */
export function guardrailRules(accounts: ControllerAccounts): RuleSet<Runnable> {
  return {
    id: guardrailRuleId("*", "*"),
    description: "It passes the rules of each [Guardrail](guardrails.md) that matches it.",
    fix: "The Guardrail's rule says how.",
    override: "A Waiver, or the Guardrail's `mode: warn`.",
    source: {
      kind: Guardrail,
      idsOf: (one: Guardrail) => ruleNamesOf(one).map((name) => guardrailRuleId(one.metadata.name, name)),
    },
    async load(request, cluster, only) {
      const stored = await cluster.list(Guardrail);
      return stored.length === 0 ? [] : rulesOf(stored, request, accounts, cluster, only);
    },
  };
}

const ratcheting = (request: AdmissionRequest): boolean => !approvesRun(request);

async function rulesOf(
  stored: readonly Guardrail[],
  request: AdmissionRequest<Runnable>,
  accounts: ControllerAccounts,
  cluster: Reader,
  only: ReadonlySet<string> | undefined,
): Promise<Rule<Runnable>[]> {
  const subject = await Subject.of(request.object, () => isByController(request, accounts), cluster);
  const selecting = (await prepare(stored)).filter((guardrail) => guardrail.match.selects(subject.object));
  // The view is resolved once for all the rules. If a lookup fails, each rule asks again for only what it needs, so
  // that the failure costs no rule that could do without.
  const matchView = await subject.resolve(union(selecting.map(({ match }) => match.parts))).catch(() => {});
  const matching = matchView ? selecting.filter((guardrail) => guardrail.match.matches(matchView)) : selecting;
  const asked = only && matching.flatMap(({ rules }) => rules.filter(({ info }) => only.has(info.id)));
  const parts = union(asked?.map((rule) => rule.parts) ?? matching.map(({ ruleParts }) => ruleParts));
  const resolved = matchView && (await subject.resolve(parts, asked && variablesNamedBy(asked)).catch(() => {}));

  // Ratcheting runs a rule again on the stored object.
  const isThroughOwner = subject.object !== request.object;
  const old = request.oldObject && new Subject(request.oldObject, cluster, isThroughOwner ? subject.object : undefined);
  // This runs for every rule in every review, where a spread or a flatMap costs more than the expression.
  const rules: Rule<Runnable>[] = [];
  for (const guardrail of matching) {
    for (const rule of guardrail.rules) {
      const { id, severity, description, fix } = rule.info;
      if (rule.isAboutWrite) {
        const check: Rule<Runnable>["check"] = () => guardrail.judge(rule, subject, { request, old });
        if (isJudgedAsWrite(request, accounts)) rules.push({ ...rule.info, ratcheting: false, check });
        continue;
      }
      const check: Rule<Runnable>["check"] = ({ object }) => {
        if (old && object !== request.object) {
          // Two failures prove nothing alike, unless the rule was given the same to judge.
          return guardrail
            .judge(rule, old)
            .then((fault) => (fault?.hasFailed && isRelabelled(request) ? undefined : fault));
        }
        return resolved ? guardrail.faultOf(rule, resolved, subject) : guardrail.judge(rule, subject);
      };
      rules.push({ id, severity, description, fix, ratcheting, check });
    }
  }
  return rules;
}

function union<T>(lists: readonly (readonly T[])[]): T[] {
  const all: T[] = [];
  for (const list of lists) for (const item of list) if (!all.includes(item)) all.push(item);
  return all;
}

function isRelabelled({ object, oldObject }: AdmissionRequest): boolean {
  return !sameJson(object.metadata.labels ?? {}, oldObject?.metadata.labels ?? {});
}

function isJudgedAsWrite(request: AdmissionRequest, accounts: ControllerAccounts): boolean {
  const { operation, object, specUnchanged } = request;
  // An audit presents a stored object as a create. The API server stores no real create that has a resourceVersion.
  if (operation === "create" && object.metadata.resourceVersion) return false;
  // No rule may keep a finalizer from being removed.
  if (object.metadata.deletionTimestamp && specUnchanged && !isRelabelled(request)) return false;
  return !isByController(request, accounts);
}
