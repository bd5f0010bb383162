import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { defineHandler, kinds, type ObjectOf, type Rule } from "kube-gatehouse";
import { acme, Backup, backup, core, Vault, vault } from "./acme.ts";
import { checkText, printedByCheck } from "./run-check.ts";

const main = vault("main", { isDefault: true });
const inMain = (name: string, spec = {}, metadata = {}) => backup(name, { vault: "main", ...spec }, metadata);
const old = (spec: object) => ({ ...backup("b", spec), apiVersion: "acme.example/v1alpha1" });

interface Case {
  name: string;
  objects: object[];
  findings: string[];
  /** With --complete, where that differs. */
  complete?: string[];
}

describe.each([false, true])("with --complete=%s", (complete) => {
  test.each<Case>([
    { name: "a lookup finds a later object", objects: [inMain("b"), main], findings: [] },
    { name: "a mutation finds an object by what another mutation set", objects: [backup("b"), main], findings: [] },
    {
      name: "a missing object",
      objects: [inMain("b")],
      findings: ["unchecked b backup/vault-exists"],
      complete: ["deny b backup/vault-exists"],
    },
    {
      name: "a required field that a mutation may set",
      objects: [backup("b", { keep: 11 })],
      findings: [
        "unchecked b backup/default-vault",
        "unchecked b schema/required",
        "unchecked b backup/vault-exists",
        "deny b backup/keep",
      ],
      complete: ["deny b schema/required"],
    },
    {
      name: "of clashing objects, the first is admitted",
      objects: ["z", "a", "m"].map((name) => vault(name, { isDefault: true })),
      findings: ["deny a vault/one-default", "deny m vault/one-default"],
    },
    {
      name: "a refused object holds no key",
      objects: [vault("a", { isDefault: true, region: "closed" }), main],
      findings: ["deny a vault/region"],
    },
    {
      name: "a refused object is not found",
      objects: [inMain("b"), vault("main", { region: "closed" })],
      findings: ["unchecked b backup/vault-exists", "deny main vault/region"],
      complete: ["deny b backup/vault-exists", "deny main vault/region"],
    },
    {
      name: "the same object twice",
      objects: [main, inMain("b"), inMain("b", {}, { namespace: "default" })],
      findings: ["deny b manifest/duplicate"],
    },
    {
      name: "the same name in two Namespaces",
      objects: [main, inMain("b"), inMain("b", {}, { namespace: "kube-public" })],
      findings: [],
    },
    { name: "the same Namespace twice", objects: [core("Namespace", "a"), core("Namespace", "a")], findings: [] },
    {
      name: "copies of a Namespace that differ, which no rule reads",
      objects: [core("Namespace", "a"), core("Namespace", "a", { metadata: { name: "a", labels: { tier: "prod" } } })],
      findings: [],
    },
    {
      name: "copies of a Secret that differ, which a rule reads",
      objects: [
        vault("v", { secret: "s" }),
        ...["abc", "abd"].map((token) => core("Secret", "s", { stringData: { token } })),
      ],
      findings: ["warn s manifest/duplicate"],
    },
    ...["v1", "/v1", "v1alpha1", "acne.example/v1", "amce.example/v1", "ACME.example/v1"].map((apiVersion) => ({
      name: `our kind in ${apiVersion}`,
      objects: [{ ...main, apiVersion }],
      findings: [`${apiVersion.includes(".") ? "unchecked" : "warn"} main manifest/kind`],
    })),
    {
      name: "another kind in a group like ours",
      objects: [{ ...main, apiVersion: "acne.example/v1", kind: "Cream" }],
      findings: [],
    },
    {
      name: "one generateName twice",
      objects: [main, ...[1, 2].map(() => inMain("", {}, { generateName: "b-" }))],
      findings: [],
    },
    {
      name: "a Namespace in the files",
      objects: [main, inMain("b", {}, { namespace: "team" }), core("Namespace", "team")],
      findings: [],
    },
    {
      name: "a Namespace that is not",
      objects: [main, inMain("b", {}, { namespace: "team" })],
      findings: [],
      complete: ["deny b manifest/namespace"],
    },
    {
      name: "a Namespace that the handler skips",
      objects: [inMain("b", { keep: 11 }, { namespace: "kube-system" })],
      findings: [],
    },
    {
      name: "a namespace on a cluster-scoped object",
      objects: [{ ...main, metadata: { name: "main", namespace: "x" } }, inMain("b")],
      findings: [],
    },
    {
      name: "rules wait for a valid object",
      objects: [main, inMain("b", { keep: 11, claim: 1 })],
      findings: ["deny b schema/type"],
    },
    {
      name: "an unknown field hides no other fault",
      objects: [main, inMain("b", { keep: 11, kepe: 1 })],
      findings: ["deny b schema/unknown-field", "deny b backup/keep"],
    },
    {
      name: "a map in a string's place is one fault",
      objects: [main, inMain("b", { claim: { a: 1 } })],
      findings: ["deny b schema/type"],
    },
    { name: "a bad name", objects: [main, inMain("B")], findings: ["deny B schema/metadata"] },
    {
      name: "labels that are no map",
      objects: [{ ...main, metadata: { name: "main", labels: 1 } }],
      findings: ["deny main schema/type"],
    },
    { name: "a status is dropped", objects: [main, { ...inMain("b"), status: {} }], findings: [] },
    {
      name: "an object over 3 MiB",
      objects: [main, inMain("b", { notes: { a: "x".repeat(3 * 2 ** 20) } })],
      findings: ["deny b schema/size"],
    },
    {
      name: "a spoke is mutated and judged as the hub",
      objects: [main, old({ copies: 11 })],
      findings: ["deny b backup/keep"],
    },
    {
      name: "a spoke has its own schema",
      objects: [main, old({ target: "main", keep: 1 })],
      findings: ["deny b schema/unknown-field", "deny b schema/required"],
    },
    {
      name: "a spoke that cannot be converted",
      objects: [{ ...old({}), spec: undefined }],
      findings: ["deny b schema/required"],
    },
    {
      name: "an unknown version",
      objects: [{ ...main, apiVersion: "acme.example/v2" }],
      findings: ["deny main manifest/kind"],
    },
    { name: "a kind in lowercase", objects: [{ ...main, kind: "vault" }], findings: ["deny main manifest/kind"] },
    ...["Vault.", " Vault ", "Ｖａｕｌｔ"].map((kind) => ({
      name: `the kind "${kind}"`,
      objects: [{ ...main, kind }],
      findings: ["deny main manifest/kind"],
    })),
    { name: "no apiVersion", objects: [{ ...main, apiVersion: undefined }], findings: ["deny main manifest/kind"] },
    {
      name: "an unknown kind of our group",
      objects: [{ ...main, kind: "Valut" }],
      findings: ["warn main manifest/kind"],
    },
    {
      name: "a Secret's stringData",
      objects: [vault("v", { secret: "s" }), core("Secret", "s", { stringData: { token: "abc" } })],
      findings: [],
    },
    {
      name: "a malformed Secret is reported, and not found",
      objects: [vault("v", { secret: "s" }), core("Secret", "s", { stringData: { token: 123 } })],
      findings: ["unchecked v vault/token", "deny s schema/type"],
      complete: ["warn v vault/token", "deny s schema/type"],
    },
    {
      name: "a kind that the handler reads without saying so",
      objects: [
        main,
        inMain("b", { claim: "c" }),
        core("PersistentVolumeClaim", "c", { spec: { accessModes: ["ReadWriteOnce"] } }),
      ],
      findings: [],
    },
    {
      name: "a malformed object with no schema",
      objects: [main, inMain("b", { claim: "c" }), core("PersistentVolumeClaim", "c", { spec: { accessModes: 5 } })],
      findings: ["unchecked b backup/claim-writable"],
    },
  ])("$name", async ({ objects, findings, complete: whenComplete = findings }) => {
    expect((await checkText(acme, objects, { complete })).brief).toEqual(complete ? whenComplete : findings);
  });
});

test("other kinds are counted and skipped", async () => {
  const objects = [
    main,
    core("Namespace", "a"),
    core("Pod", "Not A Name"),
    { ...main, apiVersion: "other.example/v1" },
  ];
  expect((await checkText(acme, objects)).findings).toEqual([]);
  expect(await printedByCheck(acme, objects)).toMatch(/^Checked 1 object\b.* Skipped 3 of /);
});

test.each([
  ["{{ .Values.module }}", true],
  ["https://x/{{.Values.module}}.git", true],
  ["{{- $.Release.Name -}}", true],
  ['{{ default "a" .Chart.Version | quote }}', true],
  ['{{include "name" .}}', true],
  ["{{ quote (tpl $text .) }}", true],
  ["{{ .name }} include .Values", false],
  ["{{ .item.Values }} {{ .ValuesOf }} {{ .include }}", false],
  ["${{ secrets.TOKEN }}", false],
])("%s looks like a Helm action: %s", async (text, isAction) => {
  const objects = [main, inMain("b", { notes: { list: [text], [text]: 1 } }), core("Secret", "s", { type: text })];
  const { findings } = await checkText(acme, objects);
  const fields = isAction ? ["spec.notes.list[0]", `spec.notes[${text}]`] : [];
  expect(findings).toMatchObject(fields.map((field) => ({ rule: "file/template", severity: "warn", field })));
});

describe("what a rule sees", () => {
  const withRule = (check: Rule<ObjectOf<typeof Backup>>["check"]) => ({
    name: "acme",
    kinds: [Vault],
    handlers: [defineHandler(Backup, { rules: [{ id: "r", description: "", check }] })],
  });
  const trio = ["a", "b", "c"].map((name) => inMain(name));

  test("of its own kind: the others, or in a search for a clash, the earlier ones", async () => {
    const seen: Record<string, string[]> = {};
    const names = (objects: readonly any[]) => objects.map(({ metadata }) => metadata.name).join("");
    const operator = withRule(async ({ object }, cluster) => {
      const [all, earlier] = [await cluster.list(Backup), await cluster.list(Backup, { expect: "none" })];
      seen[object.metadata.name] = [names(all), names(earlier)];
      expect(await cluster.get(Backup, object.metadata)).toBeUndefined();
    });
    expect((await checkText(operator, trio)).findings).toEqual([]);
    expect(seen).toEqual({ a: ["bc", ""], b: ["ac", "a"], c: ["ab", "ab"] });
  });

  test("of another kind: the same array each time", async () => {
    const lists = new Set();
    await checkText(
      withRule(async (_request, cluster) => void lists.add(await cluster.list(Vault))),
      [...trio, main],
    );
    expect([...lists]).toEqual([[main]]);
  });

  test("of a dump: no field that the server sets, and a Namespace's name label", async () => {
    const seen: unknown[] = [];
    const operator = withRule(async ({ object }, cluster) => {
      seen.push(object.metadata, (await cluster.get(kinds.Namespace, { name: "default" }))?.metadata.labels);
    });
    await checkText(operator, [inMain("b", {}, { uid: "1", resourceVersion: "2", creationTimestamp: null })]);
    expect(seen).toEqual([{ name: "b", namespace: "default" }, { "kubernetes.io/metadata.name": "default" }]);
  });

  test("objects that refuse each other are not passed", async () => {
    const operator = withRule(async (_request, cluster) => {
      return (await cluster.list(Backup)).length > 0 ? { field: "spec", message: "there is another" } : undefined;
    });
    expect((await checkText(operator, trio, { complete: true })).brief).toEqual(["deny a r", "deny b r", "deny c r"]);
  });

  test("a rule that throws refuses that object alone", async () => {
    const operator = withRule(function* ({ object }) {
      if (object.metadata.name === "b") throw new Error("oops");
      yield* [];
    });
    expect((await checkText(operator, trio)).findings).toMatchObject([
      { severity: "deny", name: "b", message: "the rule failed, as it would in the webhook: oops" },
    ]);
  });
});

test("the order of objects that do not clash changes no verdict", async () => {
  const objects = [
    main,
    vault("shut", { region: "closed" }),
    backup("a"),
    backup("b", { vault: "shut" }),
    inMain("c", { keep: 11 }),
  ];
  const verdicts = fc.asyncProperty(fc.shuffledSubarray(objects, { minLength: objects.length }), async (shuffled) => {
    const { brief } = await checkText(acme, shuffled, { complete: true });
    expect(brief.sort()).toEqual(["deny b backup/vault-exists", "deny c backup/keep", "deny shut vault/region"]);
  });
  await fc.assert(verdicts, { seed: 1, numRuns: 50 });
});

test("junk in any field of one object never stops the check of another", async () => {
  const targets = [main, core("Secret", "s"), core("Namespace", "default"), core("PersistentVolumeClaim", "c")];
  const fields = fc.constantFrom("metadata", "spec", "data", "stringData", "status", "kind", "apiVersion");
  const inner = fc.constantFrom("name", "labels", "region", "isDefault", "accessModes", "token", "__proto__");
  const junk = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.dictionary(inner, fc.jsonValue({ maxDepth: 2 })));
  const survives = fc.asyncProperty(fc.nat(targets.length - 1), fields, junk, async (index, field, value) => {
    const objects = targets.map((target, at) => (at === index ? { ...target, [field]: value } : target));
    const { brief, findings } = await checkText(acme, [
      ...objects,
      vault("v", { secret: "s" }),
      backup("b", { claim: "c", keep: 11 }),
    ]);
    expect(brief).toContain("deny b backup/keep");
    expect(findings.map(({ message }) => message).join()).not.toContain("as it would in the webhook");
  });
  await fc.assert(survives, { seed: 1, numRuns: 300 });
});
