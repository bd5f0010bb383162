import { definePodHandlers } from "kube-gatehouse";
import { namespacesAt } from "../levels.ts";
import { baselineRules } from "./baseline.ts";
import type { PodRule } from "./pod.ts";
import { restrictedRules } from "./restricted.ts";

/** Someone who runs `kubectl debug` has no manifest to edit, so their fix is the flag that sets the fields. */
function withDebugAdvice(rule: PodRule, flag: string): PodRule {
  const advice = `With kubectl debug, use ${flag}.`;
  return {
    ...rule,
    *check(request) {
      for (const fault of rule.check(request)) {
        const isDebugContainer = fault.field.startsWith("spec.ephemeralContainers[");
        yield isDebugContainer ? { ...fault, fix: `${fault.fix ?? rule.fix} ${advice}` } : fault;
      }
    },
  };
}

const baseline = baselineRules.map((rule) => withDebugAdvice(rule, "--profile=baseline or --profile=restricted"));
const restricted = restrictedRules.map((rule) => withDebugAdvice(rule, "--profile=restricted"));

// A Namespace matches only one level's handlers, so a write costs one call and its denial lists every fault.
export const podSecurity = [
  ...definePodHandlers({ name: "baseline", namespaceSelector: namespacesAt("baseline"), rules: baseline }),
  ...definePodHandlers({
    name: "restricted",
    namespaceSelector: namespacesAt("restricted"),
    rules: [...baseline, ...restricted],
  }),
];
