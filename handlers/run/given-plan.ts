import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import type { Attachment } from "../../index.ts";
import { readCosts, readPlan, type Plan } from "./plan.ts";
import type { PlannedRun } from "./stored-plan.ts";

const kinds = [Configuration, CloudResource];

/** The files by which `check` and a Test judge a run. */
export const planAttachments: Record<string, Attachment> = {
  plan: { description: 'also judge its run, by this output of "terraform show -json"', kinds, read: readPlan },
  costs: {
    description: "the Infracost report of that plan, as JSON",
    kinds,
    async read(bytes) {
      const { monthly } = await readCosts(bytes);
      if (monthly === undefined) throw new Error("is no Infracost report in JSON, with a totalMonthlyCost");
      return monthly;
    },
  },
};

export function givenRun({ plan, costs }: Readonly<Record<string, unknown>>): { run?: PlannedRun } {
  if (costs !== undefined && !plan) throw new Error("costs are those of a plan, so give the plan too");
  return plan ? { run: { plan: plan as Plan, monthlyCost: costs as number | undefined } } : {};
}
