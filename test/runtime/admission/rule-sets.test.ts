import { expect, test } from "vitest";
import { defineHandler, kinds } from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";
import { runPipeline } from "../../../runtime/admission/pipeline.ts";
import { writeOf } from "../../../runtime/admission/request.ts";
import { MemoryReader } from "../../../runtime/testing/memory-reader.ts";

const namespace = (name: string, labels?: object): any => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels },
});
const object: any = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "default" } };
const fault = { field: "data", message: "is wrong" };
const brief = (findings: any[]) => findings.map(({ severity, rule }) => `${severity} ${rule}`);

/** One rule for each Namespace, with the severity in its label. */
const handlerWith = (more = {}) =>
  defineHandler(kinds.ConfigMap, {
    ruleSets: [
      {
        id: "stored/*",
        description: "",
        load: async (_request, cluster) =>
          (await cluster.list(kinds.Namespace)).map(({ metadata: { name, labels } }) => ({
            id: `stored/${name}`,
            description: "",
            severity: labels?.["severity"] as any,
            check: () => (name === "broken" ? Promise.reject(new Error("oops")) : fault),
          })),
      },
    ],
    ...more,
  });
const cluster = [namespace("a"), namespace("b", { severity: "warn" })];
const run = async (context: any, handler = handlerWith()) =>
  brief(
    (await runPipeline([handler], writeOf(object), { reader: () => new MemoryReader(cluster), ...context })).findings,
  );

test("rules from stored objects have their own ids and severities, and are ratcheted", async () => {
  expect(brief((await admit(handlerWith(), { object, cluster })).findings)).toEqual(["deny stored/a", "warn stored/b"]);
  const update = await admit(handlerWith(), { object, oldObject: object, cluster });
  expect(brief(update.findings)).toEqual(["warn stored/a", "warn stored/b"]);
});

test("each has a mode of its own", async () => {
  const modes: any = { "stored/a": "off", "stored/b": "strict" };
  expect(await run({ modeOf: ({ id }: any) => modes[id] })).toEqual(["deny stored/b"]);
});

test("one that fails is named", async () => {
  await expect(admit(handlerWith(), { object, cluster: [namespace("broken")] })).rejects.toThrow(
    /^rule stored\/broken failed: oops/,
  );
});

test("a denial by a rule that only a cache still holds does not stand", async () => {
  const reader = (purpose: string) =>
    purpose === "confirmation" ? new MemoryReader([]) : Object.assign(new MemoryReader(cluster), { usedCache: true });
  expect(await run({ reader })).toEqual([]);
});

test("strict also makes a fault that is marked as a warning deny", async () => {
  const handler = defineHandler(kinds.ConfigMap, {
    rules: [{ id: "r", description: "", check: () => ({ ...fault, warning: true }) }],
  });
  expect([await run({}, handler), await run({ modeOf: () => "strict" }, handler)]).toEqual([["warn r"], ["deny r"]]);
});

test("a waived denial is a warning that says why, unless its rule is always enforced", async () => {
  const rules = [{ id: "fixed", description: "", alwaysEnforced: true, check: () => fault }];
  const { findings } = await admit(handlerWith({ rules, waive: () => "excused" }), { object, cluster });
  expect(findings).toMatchObject([
    { rule: "fixed", severity: "deny" },
    { rule: "stored/a", severity: "warn", message: "excused: is wrong", waived: true },
    { rule: "stored/b", severity: "warn", message: "is wrong" },
  ]);
});

test("when waivers cannot be read, the denial stands", async () => {
  const handler = handlerWith({ waive: () => Promise.reject(new Error("no answer")) });
  expect(await run({}, handler)).toEqual(["deny stored/a", "warn stored/b", "warn stored/a"]);
});
