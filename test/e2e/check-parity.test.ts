import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { parseJson, stringifyJson } from "../../runtime/base/json.ts";
import { runInProcess } from "../cli/run-command.ts";
import { checkText, lookupProbe, probeManifest } from "../cli/check/run-check.ts";
import { Sample, samples } from "../cli/check/schema-samples.ts";
import { apiOf } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";

// What check does without a cluster, against what a real API server and kubectl do.

const operator = { name: "acme", kinds: [Sample] };
const seed = Number(process.env["PARITY_SEED"] ?? 1);
const numRuns = Number(process.env["PARITY_RUNS"] ?? 3000);
const header = `apiVersion: ${Sample.apiVersion}\nkind: Sample\nmetadata:\n  name: a\n`;

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.kubectl(["apply", "-f", "-"], (await runInProcess(operator, ["manifests", "crds"])).stdout);
  await eventually(async () => expect((await dryRun(`${header}spec: {}`)).stderr).toBe(""));
});
afterAll(() => plane.stop());

const dryRun = (text: string) => plane.kubectl(["create", "--dry-run=server", "-o", "json", "-f", "-"], text);

/** The findings of check on a Sample, and the Sample as a rule would then look it up. */
async function checkSample(text: string) {
  const probe = lookupProbe(Sample);
  const files = `${text}--- ${stringifyJson(probeManifest)}\n`;
  const { findings } = await checkText({ ...operator, handlers: [probe.handler] }, files, { complete: true });
  return { findings, stored: probe.found() };
}

test("no schema verdict differs from a server-side dry run", async () => {
  const api = apiOf(plane);
  // The request that kubectl create --dry-run=server sends.
  const path = `/apis/${Sample.apiVersion}/namespaces/default/samples?dryRun=All&fieldValidation=Strict`;
  const distinct = new Map(fc.sample(samples, { seed, numRuns }).map((sample) => [stringifyJson(sample), sample]));
  const differences: object[] = [];
  let admitted = 0;
  for (const [text, sample] of distinct) {
    const [answer, { findings, stored }] = await Promise.all([
      api.call("POST", path, sample),
      checkSample(`--- ${text}\n`),
    ]);
    if (answer.ok) admitted++;
    // A create drops a null that a server-side apply is refused for.
    const isNull = ({ message }: any) => message.startsWith("is null");
    if (answer.ok && text.includes("null") && sample.metadata.name) {
      const applied = await plane.kubectl(["apply", "--server-side", "--dry-run=server", "-f", "-"], text);
      const agrees = findings.some(isNull) ? applied.code !== 0 : !applied.stderr.includes('Invalid value: "null"');
      if (!agrees) differences.push({ text, server: applied.stderr, check: findings[0]?.message });
    }
    if (answer.ok === findings.some((finding) => finding.severity === "deny" && !isNull(finding))) {
      differences.push({ text, server: answer.message, check: findings[0]?.message });
    } else if (findings.length === 0) {
      // Rules must also see what the server would store: defaults filled in, nulls and status dropped.
      const { spec, status } = stored;
      expect({ spec, status }, text).toEqual({ spec: answer.body.spec, status: answer.body.status });
    }
  }
  expect(differences).toEqual([]);
  expect(Math.min(admitted, distinct.size - admitted)).toBeGreaterThan(distinct.size / 5);
}, 600_000);

test("an update is ratcheted as on the server: a fault that it leaves as it was is allowed", async () => {
  const api = apiOf(plane);
  const collection = `/apis/${Sample.apiVersion}/namespaces/default/samples`;
  const object = { apiVersion: Sample.apiVersion, kind: "Sample", metadata: { name: "old" }, spec: { count: 9 } };
  const limit = (maximum: number) => {
    const fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    const patch = [{ op: "add", path: `${fields}/count/maximum`, value: maximum }];
    return plane.kubectl(["patch", "crd", "samples.schema.example", "--type=json", "-p", JSON.stringify(patch)]);
  };
  await limit(9);
  const stored = await eventually(async () => {
    const { body, message } = await api.call("POST", collection, object);
    expect(message).toBe("");
    return body;
  });
  await limit(3);
  await eventually(async () => expect((await dryRun(`${header}spec: {count: 9}`)).stderr).toContain("spec.count"));
  for (const [change, isAdmitted] of [
    [{ text: "new" }, true],
    [{ count: 8 }, false],
    [{ count: 3 }, true],
    [{ short: "" }, false],
  ] as const) {
    const updated = { ...stored, spec: { ...stored.spec, ...change } };
    const { ok } = await api.call("PUT", `${collection}/old?dryRun=All`, updated);
    const { findings } = await checkText(operator, [updated], {
      args: ["--cluster", `--kubeconfig=${plane.kubeconfig}`],
    });
    expect([ok, findings.length === 0]).toEqual([isAdmitted, isAdmitted]);
  }
});

async function expectSameReading(spec: string) {
  const text = `${header}spec:\n  bag:\n${spec.replace(/^/gm, "    ")}\n`;
  const [{ stdout, stderr }, { findings, stored }] = await Promise.all([dryRun(text), checkSample(text)]);
  expect({ stderr, findings }).toEqual({ stderr: "", findings: [] });
  expect(stored.spec).toMatchObject({ bag: (parseJson(stdout) as any).spec.bag });
}

test("unquoted scalars are read as kubectl reads them", async () => {
  const parts = fc.constantFrom(
    ..."0 0 1 7 8 12 _ . - + e E x X o O b B f :3 9007199254740993 9223372036854775808".split(" "),
  );
  const numbers = fc
    .sample(fc.array(parts, { minLength: 1, maxLength: 5 }), { seed, numRuns })
    .map((some) => some.join(""));
  const words =
    "y Y yes Yes YES yEs n N no No NO on On ON off Off OFF true True TRUE tRUE false ~ null Null NULL nULL = <<";
  const scalars = new Set([...numbers, ...words.split(" "), "2024-01-01", "2024-01-01T00:00:00Z", "1e999", ".iNf"]);
  scalars.delete("-");
  await expectSameReading([...scalars].map((scalar) => `"k${scalar}": ${scalar}`).join("\n"));
});

test("a BOM after --- is read, and an array of manifests is refused, as by kubectl", async () => {
  const json = stringifyJson({ apiVersion: Sample.apiVersion, kind: "Sample", metadata: { name: "b" }, spec: {} });
  for (const [text, isRead] of [
    [`${header}spec: {}\n---\n\ufeff${header.replace("name: a", "name: b")}spec: {}\n`, true],
    [`[${json}]`, false],
    [`- ${json}`, false],
  ] as const) {
    const [{ stderr }, { findings }] = await Promise.all([dryRun(text), checkText(operator, text)]);
    expect([stderr === "", findings.length === 0], text).toEqual([isRead, isRead]);
  }
});

test("keys, tags, anchors, merges and loose layouts are read as kubectl reads them", async () => {
  await expectSameReading(
    [
      "keys: {on: a, n: b, 0x10: c, 1.50: d, 2024-01-01: e, '<<': f, __proto__: g}",
      "tags: [!!str 1, !!int '1', !!float 1, !!bool 'yes', !!null '', !!binary aGk=, !custom 1]",
      "base: &base {p: 1, q: [1]}",
      "after: {<<: *base, p: 2}",
      "before: {p: 2, <<: *base}",
      "several: {<<: [{p: 3}, *base]}",
      "again: [&base 1, *base]",
      'pasted: {\n"a": {\n"b": [1]\n}\n}',
      'wrapped: "a\nb"# c',
      "named: &name key",
      "*name: {*name: 1, inner: {*name:2}}",
      "indicators: [-, a:, {b:, c: 1}]",
      `escaped: "a\\'b"`,
      "under:\n|\n  a",
      "collections: [!!omap [a: 1], !!set {a}, {!!merge <<: {b: 1}}]",
      "hidden: 1 # c\x85    shown: 2",
      "folded: >-\n  a\n  b\n\n  c",
    ].join("\n"),
  );
});
