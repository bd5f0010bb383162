import type { HandlerSpec, Source } from "../index.ts";
import { judgingApprovals } from "./checks/approval.ts";
import { guardrailRules } from "./guardrails/rule-set.ts";
import { impactReads } from "./guardrails/source-edits.ts";
import type { ControllerAccounts } from "./resolved/owner.ts";
import { asRule, type TerraformRule } from "./resolved/terraform-rule.ts";
import type { Runnable } from "./resolved/view.ts";
import { waiving } from "./waiver.ts";

/** What a platform team adds to the handlers of both Configurations and CloudResources. */
export interface PlatformRules extends Required<Pick<HandlerSpec<Runnable>, "rules" | "ruleSets" | "waive" | "reads">> {
  accounts: ControllerAccounts;
}

export function platformRules(
  accounts: ControllerAccounts,
  own: readonly TerraformRule[],
  reads: readonly Source[],
): PlatformRules {
  return {
    accounts,
    rules: judgingApprovals(own.map((rule) => asRule(rule, accounts))),
    ruleSets: [guardrailRules(accounts)],
    waive: waiving(accounts),
    reads: [...impactReads, ...reads],
  };
}
