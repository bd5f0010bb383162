// The entry point kube-gatehouse/terraform. Whatever is listed here is supported in every later release.

export { CloudResource } from "./apis/cloud-resource.ts";
export { Configuration } from "./apis/configuration.ts";
export { Context } from "./apis/context.ts";
export { Guardrail } from "./apis/guardrail.ts";
export { Plan } from "./apis/plan.ts";
export { Policy } from "./apis/policy.ts";
export { Provider } from "./apis/provider.ts";
export { Revision } from "./apis/revision.ts";
export { Waiver } from "./apis/waiver.ts";

export { resolvedReads } from "./handlers/resolved/subject.ts";
export { resolveView, type ResolvedView, type TerraformRule } from "./handlers/resolved/terraform-rule.ts";

export type { Change } from "./handlers/run/plan.ts";

export { extendGatehouse, type Extension } from "./gatehouse.ts";
