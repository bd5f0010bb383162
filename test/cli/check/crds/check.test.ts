import { describe, expect, test } from "vitest";
import { defineHandler, defineKind, kinds, schema, type Kind, type Operator } from "kube-gatehouse";
import { kindsIn } from "../../../../cli/check/crds/crd-kinds.ts";
import { folderWith, runInProcess } from "../../run-command.ts";
import { checkText } from "../run-check.ts";
import { widget, widgetCases, widgetsCrd, widgetsText } from "./widgets.ts";

const [imported] = kindsIn(widgetsCrd());
const names = {
  group: "parts.example",
  version: "v1",
  kind: "Widget",
  plural: "widgets",
  scope: "Namespaced",
} as const;
const bare = defineKind(names);

/** Its rule refuses a Widget that has not been given its defaults. */
const guarding = (kind: Kind<any>): Operator => ({
  name: "widgets",
  handlers: [
    defineHandler(kind, {
      rules: [
        {
          id: "widget/defaults",
          description: "Has its defaults.",
          check: ({ object: { spec } }) =>
            spec.replicas && spec.retry.limit === 3 ? undefined : { field: "spec", message: "no" },
        },
      ],
    }),
  ],
});
const unrelated = guarding(kinds.Service);

describe.each([
  ["imported, with a handler", guarding(imported), []],
  ["imported, among the operator's kinds", { name: "widgets", kinds: [imported] }, []],
  ["among the files, with a handler", guarding(bare), [widgetsCrd()]],
  ["among the files, of a kind that the operator does not know", unrelated, [widgetsCrd()]],
])("a CRD that is %s", (_where, operator, files) => {
  test("gives its defaults and its schema", async () => {
    const widgets = widgetCases.map(([spec], index) => widget(spec, `w${index}`));
    const { findings } = await checkText(operator, [...widgets, widget({}, "a-name-too-long"), ...files]);
    expect(findings.map(({ severity, name, field }) => `${severity} ${name} ${field}`)).toEqual([
      ...widgetCases.flatMap(([, field], index) => (field ? `deny w${index} ${field}` : [])),
      "deny a-name-too-long metadata.name",
    ]);
  });
});

test("a CRD among the files replaces an imported one, and the last copy counts", async () => {
  const newer = widgetsCrd();
  newer.spec.versions[2].schema.openAPIV3Schema.properties.spec.properties.shape = { type: "string" };
  const round = widget({ shape: "round" });
  expect((await checkText(guarding(imported), [round, widgetsCrd(), newer])).brief).toEqual([]);
  expect((await checkText(guarding(imported), [round, newer, widgetsCrd()])).brief).toEqual([
    "deny one schema/unknown-field",
  ]);
});

test("a kind of the operator's own keeps its schema", async () => {
  const own = defineKind({ ...names, fields: { spec: schema.raw() } });
  expect((await checkText({ name: "widgets", kinds: [own] }, [widget({ shape: 1 }), widgetsCrd()])).brief).toEqual([]);
});

test("each version has its own schema, and the rules are unchecked in those that they do not see", async () => {
  const widgets = [widget({ color: "red" }, "beta", "v1beta1"), widget({}, "alpha", "v1alpha1")];
  const { brief, findings } = await checkText(guarding(bare), [...widgets, widgetsCrd()]);
  expect(brief).toEqual([
    "deny beta schema/unknown-field",
    "unchecked beta manifest/conversion",
    "deny alpha manifest/kind",
  ]);
  expect(findings[2].message).toBe("is not a version that the CRD of Widget serves");
});

test("a broken CRD is reported only if an object needs it", async () => {
  const broken = widgetsCrd();
  broken.spec.versions[2].schema.openAPIV3Schema.properties.spec.required = "size";
  expect((await checkText(unrelated, [broken])).findings).toEqual([]);
  expect((await checkText(unrelated, [broken, widget({})])).findings).toMatchObject([
    {
      rule: "manifest/crd",
      severity: "unchecked",
      message: "must be a list, so this CRD is not applied to Widget objects",
    },
  ]);
});

test("a given CRD counts, and in a folder another tool's object is only warned of", async () => {
  const folder = folderWith({ "crds/widgets.yaml": widgetsText, "apps/one.json": JSON.stringify(widget({ sise: 1 })) });
  const args = ["check", `${folder}/apps`, "--given", `${folder}/crds`];
  expect(await runInProcess(guarding(bare), args)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/deny: .*spec\.sise/),
  });
  expect(await runInProcess(unrelated, args)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/warn: .*spec\.sise/),
  });
});

test("defaults that multiply without end are refused", async () => {
  let nested: object = { type: "string" };
  for (let depth = 0; depth < 12; depth++) {
    nested = {
      type: "array",
      default: Array.from({ length: 10 }, () => ({})),
      items: { type: "object", properties: { a: nested } },
    };
  }
  const crd = widgetsCrd();
  crd.spec.versions[2].schema.openAPIV3Schema.properties.spec.properties.nested = nested;
  await expect(checkText(unrelated, [crd, widget({})])).rejects.toThrow("defaults add more than 200000 values");
});

describe("x-kubernetes-validations", () => {
  const backwards = widget({ window: { from: 2, to: 1 } });
  const rules = { "x-kubernetes-validations": [{ rule: "self.from < self.to", message: "it ends first" }] };
  const { integer, object, optional, string } = schema;
  const own = defineKind({
    ...names,
    fields: { spec: object({ size: string(), window: optional(object({ from: integer(), to: integer() }, rules)) }) },
  });

  const withRule = (rule: object) => {
    const crd = widgetsCrd();
    crd.spec.versions[2].schema.openAPIV3Schema.properties.spec.properties.window["x-kubernetes-validations"] = [rule];
    return crd;
  };

  test.each([[{ name: "widgets", kinds: [own] }], [guarding(imported)], [unrelated]])(
    "refuse what breaks them, with their message (%#)",
    async (operator) => {
      const crd = withRule(rules["x-kubernetes-validations"][0]!);
      const objects = [backwards, widget({ window: { from: 1, to: 2 } }, "two"), widget({}, "three"), crd];
      expect((await checkText(operator, objects)).findings).toMatchObject([
        {
          name: "one",
          severity: "deny",
          rule: "schema/validation-rules",
          field: "spec.window",
          message: "it ends first",
        },
      ]);
    },
  );

  test.each([
    ["unchecked", guarding(imported)],
    ["warn", unrelated],
  ])("are %s where they do not compile here", async (severity, operator) => {
    expect((await checkText(operator, [backwards, withRule({ rule: "self.later()" })])).findings).toMatchObject([
      { severity, rule: "schema/validation-rules", message: expect.stringMatching(/^not checked/) },
    ]);
  });

  test("reach the CRD", async () => {
    const { stdout } = await runInProcess({ name: "widgets", kinds: [own] }, ["manifests", "crds"]);
    expect(stdout).toMatch(/x-kubernetes-validations:\s+- rule: self.from < self.to/);
  });
});
