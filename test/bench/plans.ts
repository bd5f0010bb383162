import { times } from "./workloads.ts";

const types = times(10, (index) => `aws_thing_${index}`);
/** Each of the 20 rules refuses one change in a thousand. */
const limits = times(20, (index) => ({ type: types[index % 10]!, attribute: index < 10 ? "size" : "count" }));

/** As `show -json` gives it, with each resource also under `planned_values`. */
export function benchPlan(changes: number, timestamp = "2026-01-01T00:00:00Z") {
  const resources = times(changes, (index) => {
    const [type, name] = [types[index % 10]!, `r${index}`];
    // Most values repeat, as in real plans. Otherwise 20 MiB would not pack into a Secret.
    const attributes = Object.fromEntries(
      times(30, (at) => [`attribute_${at}`, at % 3 ? `value-${at < 6 ? index : "same"}-${at}` : null]),
    );
    const size = index % 1000 < 10 ? 500 : 20;
    const values = { ...attributes, size, count: size, tags: { team: "otters", stage: "test" } };
    return { about: { address: `${type}.${name}`, mode: "managed", type, name }, values };
  });
  const marks = {
    after_unknown: { id: true, arn: true, tags: {} },
    before_sensitive: false,
    after_sensitive: { tags: {} },
  };
  return JSON.stringify({
    format_version: "1.2",
    planned_values: { root_module: { resources: resources.map(({ about, values }) => ({ ...about, values })) } },
    resource_changes: resources.map(({ about, values }) => ({
      ...about,
      change: { actions: ["create"], before: null, after: values, ...marks },
    })),
    timestamp,
  });
}

export const benchPlanGuardrail = (match = {}) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name: "plans" },
  spec: {
    match,
    planRules: limits.map(({ type, attribute }, index) => ({
      name: `rule-${index}`,
      resources: [type],
      expression: `change.after.${attribute} <= 100`,
      message: "it is too large",
    })),
  },
});

/** The same rules, for conftest. */
export const benchPlanRego = [
  "package main",
  ...limits.map(
    ({ type, attribute }, index) => `deny contains message if {
  some change in input.resource_changes
  change.type == "${type}"
  some action in change.change.actions
  action in {"create", "update"}
  change.change.after.${attribute} > 100
  message := sprintf("%s: it is too large [rule-${index}]", [change.address])
}`,
  ),
].join("\n\n");
