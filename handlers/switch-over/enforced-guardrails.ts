import { Guardrail } from "../../apis/guardrail.ts";
import { nameList, type Diagnosis, type DoctorCheck } from "../../index.ts";
import { Crd, Validating } from "./kinds.ts";

const upgrade = "Upgrade the installation to this release, and let its rollout finish.";

function problem(cause: string, affected: readonly Guardrail[], fix = upgrade): Diagnosis {
  return { status: "problem", message: `${cause} ${nameList(affected.map(({ metadata }) => metadata.name))}`, fix };
}

/** Guardrails stay stored after a rollback, or when the gate is turned off. */
export function enforcedGuardrails(operator: string, hasGate: boolean): DoctorCheck {
  return async ({ cluster }): Promise<Diagnosis> => {
    const crd = await cluster.get(Crd, { name: "guardrails.kube-gatehouse.io" });
    const all = crd ? await cluster.list(Guardrail) : [];
    if (all.length === 0) return { status: "fine", message: "none is stored" };
    const { webhooks = [] } = (await cluster.get(Validating, { name: operator })) ?? {};
    const called = webhooks.filter((each) => !each.matchConditions?.some(({ expression }) => expression === "false"));
    const lacks = (prefix: string): boolean => !called.some(({ name }) => name.startsWith(prefix));
    if (["guardrails.", "configurations.", "cloudresources."].some(lacks))
      return problem("a webhook is missing, so nothing enforces", all);
    if (!JSON.stringify(crd).includes('"planRules"'))
      return problem("an older CRD hides any planRules, approval and variables of", all);
    const gated = all.filter(({ spec }) => spec.planRules?.length || spec.approval?.notByAuthor);
    if (gated[0] && !hasGate)
      return problem("the plan gate is off, so runs escape", gated, "Turn on enablePlanGate (--enable-plan-gate).");
    if (gated[0] && lacks("apply.jobs."))
      return problem("the webhook for apply Jobs is missing, or waits for older replicas, so runs escape", gated);
    return { status: "fine", message: `the webhooks of all ${all.length} are registered` };
  };
}
