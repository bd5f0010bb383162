import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import * as library from "kube-gatehouse";
import * as terraform from "kube-gatehouse/terraform";
import * as testing from "kube-gatehouse/testing";

// A name that has been released stays: add to these lists with care, and do not take from them.
const entryPoints = [
  {
    file: "index.ts",
    module: library,
    values: `ApiError Unknown containersOf defineController defineHandler defineIndex defineKind defineOperator
      definePodHandlers defineSpoke defineTrigger defineWatcher giveWay isAbridged isLabelValue isObjectName kinds loadCel
      manifestOf matchesSelector mergePatch nameList ownerReference parseDuration parseJson requesterCan rulesOf runCli sameJson schema
      selectorProblems setCondition start subresourceOf when`,
    types: `Access AdmissionRequest Attachment Builtin Cluster Condition Controller Described Diagnosis DoctorCheck Fault
      Faults Finding Flag Handler HandlerSpec IndexMatch Infer Kind KubeObject LabelSelector Limits Logger Metrics
      Mutation ObjectOf ObjectRef Operator PassContext Predicate Reader ReconcileContext ReconcileResult Rule
      RuleInfo RuleSet RunningOperator Source Spoke StartOptions Subresources Trigger UniqueKey UserInfo
      Watcher`,
  },
  {
    file: "terraform.ts",
    module: terraform,
    page: "docs/guardrails.md",
    values: `CloudResource Configuration Context Guardrail Plan Policy Provider Revision Waiver extendGatehouse
      resolveView resolvedReads`,
    types: "Change Extension ResolvedView TerraformRule",
  },
  {
    file: "runtime/testing/index.ts",
    module: testing,
    values: "admit reconcile startControlPlane",
    types: "Admission ControlPlane ControlPlaneOptions Reconciled Reconciliation Verdict",
  },
];

describe.each(entryPoints)("$file", ({ file, module, values, types, page = "docs/library.md" }) => {
  const statements = [...readFileSync(file, "utf8").matchAll(/^export (?:type )?\{([^}]+)\} from "(.+)";/gm)];
  const exported = statements.flatMap(([, names, from]) =>
    names!.match(/\w+(?=\s*(,|$))/g)!.map((name) => ({ name, source: join(dirname(file), from!) })),
  );

  test("exports exactly these names", () => {
    expect(readFileSync(file, "utf8").match(/^export /gm)).toHaveLength(statements.length);
    expect(Object.keys(module).sort()).toEqual(values.split(/\s+/));
    expect(exported.flatMap(({ name }) => (name in module ? [] : [name])).sort()).toEqual(types.split(/\s+/));
  });

  test("each has a doc comment", () => {
    const hasComment = ({ name, source }: (typeof exported)[0]) =>
      new RegExp(`\\*/\\nexport [a-z ]+ ${name}\\b`).test(readFileSync(source, "utf8"));
    expect(exported.filter((each) => !hasComment(each))).toEqual([]);
  });

  test("each is in the reference", () => {
    const reference = readFileSync(page, "utf8");
    expect(exported.filter(({ name }) => !new RegExp(`\`${name}\\b`).test(reference))).toEqual([]);
  });
});
