import type { Finding } from "../admission/finding.ts";
import type { Handler } from "../admission/handler.ts";
import type { Mutation, RuleInfo } from "../admission/rule.ts";
import { fieldChanges } from "../base/field-path.ts";
import { cloneJson, stringifyJson } from "../base/json.ts";
import { nameList, printable } from "../base/text.ts";
import { kinds } from "../kube/builtin-kinds.ts";
import { sameKind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";

const maxValueLength = 60;

/** The same handler, whose mutations each add a warning to `changes` when they change the object. */
export function reportingChanges(handler: Handler, changes: Finding[]): Handler {
  const mutations = handler.plan.mutations.map((mutation): Mutation => ({
    ...mutation,
    async mutate(request, cluster) {
      const before = cloneJson(request.object) as KubeObject;
      const result = await mutation.mutate(request, cluster);
      // A generator makes its edits only as it is run.
      const faults = result && Symbol.iterator in result ? [...result] : result;
      const change = pendingChange(mutation, before, request.object as KubeObject);
      if (change) changes.push(change);
      return faults;
    },
  }));
  return { ...handler, plan: { ...handler.plan, mutations } };
}

function pendingChange({ id }: RuleInfo, before: KubeObject, after: KubeObject): Finding | undefined {
  // The API server drops nulls, and many empty maps and lists, so such an edit would be reported for ever.
  const edits = [...fieldChanges(before, after)].filter(({ old, value }) => !isEmpty(old) || !isEmpty(value));
  const [first] = edits;
  if (!first) return undefined;
  const described = edits.map(({ field, value }) => {
    if (value === undefined) return `remove ${field}`;
    return sameKind(before, kinds.Secret)
      ? `set ${field}`
      : `set ${field} to ${printable(stringifyJson(value), maxValueLength)}`;
  });
  const fix = "Make that change in the manifest and apply it. Otherwise a later write may make it for you.";
  return {
    rule: id,
    severity: "warn",
    field: first.field,
    message: `a mutation would now ${nameList(described)}`,
    fix,
  };
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "object" && Object.keys(value).length === 0);
}
