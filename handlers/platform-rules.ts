import type { HandlerSpec, RuleSet, Source } from "../index.ts";
import { judgingApprovals } from "./checks/approval.ts";
import { guardrailRules } from "./guardrails/rule-set.ts";
import { impactReads } from "./guardrails/source-edits.ts";
import type { ControllerAccounts } from "./resolved/owner.ts";
import { asRule } from "./resolved/terraform-rule.ts";
import type { Runnable } from "./resolved/view.ts";
import { recordingAuthors } from "./run/authors.ts";
import { runRules, type GateOptions } from "./run/rule-set.ts";
import { waiving } from "./waiver.ts";

/** What a platform team adds to the handlers of both Configurations and CloudResources. */
export interface PlatformRules extends Required<
  Pick<HandlerSpec<Runnable>, "mutations" | "rules" | "ruleSets" | "waive" | "reads">
> {
  accounts: ControllerAccounts;
  /** The rules on the run that a write starts, if the plan gate is on. */
  runs: RuleSet<Runnable> | undefined;
}

export function platformRules(options: GateOptions, reads: readonly Source[], hasPlanGate: boolean): PlatformRules {
  const { accounts, own } = options;
  const rules = judgingApprovals(own.map((rule) => asRule(rule, accounts)));
  const guardrails = guardrailRules(accounts);
  const runs = hasPlanGate ? runRules(options, [guardrails, ...rules]) : undefined;
  return {
    accounts,
    runs,
    mutations: runs ? [recordingAuthors(accounts)] : [],
    rules,
    ruleSets: runs ? [guardrails, runs] : [guardrails],
    waive: waiving(accounts),
    reads: [...impactReads, ...reads],
  };
}
