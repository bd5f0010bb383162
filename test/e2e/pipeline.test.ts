import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { defineHandler, defineKind, kinds, schema, start, type RunningOperator } from "kube-gatehouse";
import { admit, startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";

// The contract of the pipeline: the webhook, check, audit and admit give the same findings for the same write.

const { object, optional, string, integer } = schema;
const Widget = defineKind({
  group: "contract.example",
  version: "v1",
  kind: "Widget",
  plural: "widgets",
  scope: "Namespaced",
  fields: { spec: object({ size: optional(integer()), colour: optional(string()), trait: optional(string()) }) },
});

const onTrait = (trait: string, act: (request: any, cluster: any) => any, more = {}) => ({
  id: `widget/${trait}`,
  description: trait,
  check: (request: any, cluster: any) => (request.object.spec.trait === trait ? act(request, cluster) : undefined),
  ...more,
});
const fault = { field: "spec.trait", message: "is wrong" };

const handler = defineHandler(Widget, {
  skipNamespaces: ["kube-system"],
  reads: [kinds.ConfigMap],
  sameSpec: ({ spec }, { spec: old }) =>
    (spec.size ?? 0) === (old.size ?? 0) && spec.colour === old.colour && spec.trait === old.trait,
  mutations: [
    {
      id: "widget/paint",
      description: "Turns grey into red, and refuses black.",
      mutate({ object: { spec } }) {
        if (spec?.colour === "black") return { field: "spec.colour", message: "cannot be painted" };
        if (spec?.colour === "grey") spec.colour = "red";
      },
    },
  ],
  rules: [
    {
      id: "widget/size",
      description: "It is small.",
      check: ({ object: { spec } }) => ((spec.size ?? 0) > 5 ? { field: "spec.size", message: "is big" } : undefined),
    },
    {
      id: "widget/red",
      description: "It is not red.",
      severity: "warn",
      check: ({ object: { spec } }) =>
        spec.colour === "red" ? { field: "spec.colour", message: "is red" } : undefined,
    },
    onTrait("faulty", () => fault),
    onTrait("disabled", () => fault, { enabled: false }),
    onTrait("undeletable", () => ({ field: "metadata.name", message: "it is in use" }), { on: ["delete"] }),
    onTrait("strict", () => fault, { ratcheting: false }),
    onTrait("approved", () => fault, { ratcheting: ({ object: { metadata } }: any) => !metadata.labels?.approved }),
    onTrait("locked", ({ user }) => (user.groups.includes("locksmiths") ? undefined : fault), { on: ["update"] }),
    onTrait("whole", () => ({ field: "", message: "it is wrong as a whole" })),
    onTrait("found", async (_request, cluster) =>
      (await cluster.get(kinds.ConfigMap, { namespace: "default", name: "banned" })) ? fault : undefined,
    ),
    onTrait("throws", () => Promise.reject(new Error("oops"))),
    onTrait("hangs", () => new Promise(() => {})),
  ],
});
const operator = { name: "contract", handlers: [handler] };
const banned = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name: "banned" } };
const widget = (name: string, spec: object, metadata = {}): any => ({
  apiVersion: Widget.apiVersion,
  kind: "Widget",
  metadata: { name, namespace: "default", ...metadata },
  spec,
});

interface Case {
  spec: object;
  metadata?: object;
  /** The stored spec, for an update. */
  old?: object;
  findings: string[];
  /** What an audit reports once it is stored, if that differs. */
  stored?: string[];
}
const labelled = { labels: { edited: "yes" } };
const update = (spec: object, findings: string[], more = {}) => ({
  spec,
  old: spec,
  metadata: labelled,
  findings,
  ...more,
});
const creates: Record<string, Case> = {
  clean: { spec: { size: 1 }, findings: [] },
  "every-fault-at-once": {
    spec: { size: 9, colour: "red", trait: "faulty" },
    findings: ["deny widget/faulty", "deny widget/size", "warn widget/red"],
  },
  "in-a-skipped-namespace": {
    spec: { size: 9, colour: "black" },
    metadata: { namespace: "kube-system" },
    findings: [],
  },
  "rules-see-the-mutated-object": {
    spec: { colour: "grey" },
    findings: ["warn widget/red"],
    stored: ["warn widget/paint"],
  },
  "a-mutation-refuses": {
    spec: { colour: "black", size: 9 },
    findings: ["deny widget/paint", "deny widget/size"],
    stored: ["deny widget/size"],
  },
  "a-disabled-rule": { spec: { trait: "disabled" }, findings: [] },
  "a-rule-on-deletion": { spec: { trait: "undeletable" }, findings: [] },
  "a-lookup": { spec: { trait: "found" }, findings: ["deny widget/found"] },
  "a-fault-with-no-field": { spec: { trait: "whole" }, findings: ["deny widget/whole"] },
};
const updates: Record<string, Case> = {
  "an-old-fault-is-ratcheted": update({ trait: "faulty" }, ["warn widget/faulty"]),
  "not-when-the-spec-changes": update({ trait: "faulty", size: 1 }, ["deny widget/faulty"], {
    old: { trait: "faulty" },
  }),
  "a-spec-that-means-the-same": update({ trait: "faulty", size: 0 }, ["warn widget/faulty"], {
    old: { trait: "faulty" },
  }),
  "a-rule-opts-out": update({ trait: "strict" }, ["deny widget/strict"]),
  "a-rule-opts-in": update({ trait: "approved" }, ["warn widget/approved"]),
  "a-rule-opts-out-for-this-update": update({ trait: "approved" }, ["deny widget/approved"], {
    metadata: { labels: { approved: "yes" } },
  }),
  "a-denial-about-who-asks": update({ trait: "locked" }, ["deny widget/locked"]),
};

let plane: ControlPlane;
let api: Api;
let running: RunningOperator;
const { log, entries } = recordedLog();
const storedName = (name: string) => `stored-${name}`;

beforeAll(async () => {
  plane = await startControlPlane();
  api = apiOf(plane);
  await (await start({ name: "contract", kinds: [Widget] }, { ...(await plane.startOptions()), log })).stop();
  await api.given(
    banned,
    widget(storedName("throws"), { trait: "throws" }),
    ...Object.entries(creates).map(([name, { spec, metadata }]) => widget(storedName(name), spec, metadata)),
    ...Object.entries(updates).map(([name, { old }]) => widget(name, old!)),
  );
  running = await start(operator, { ...(await plane.startOptions()), log });
  await eventually(async () => expect((await api.dryRun(widget("probe", { size: 9 }))).status).toBe(422));
});
afterAll(async () => {
  await running.stop();
  await plane.stop();
});

const brief = (findings: any[]) => findings.map(({ severity, rule }) => `${severity} ${rule}`);

async function command(args: string[], name: string) {
  const { stdout } = await runInProcess(operator, [...args, "--kubeconfig", plane.kubeconfig, "-o", "json"]);
  return JSON.parse(stdout).findings.filter((finding: any) => finding.name === name);
}

/** Each gives the findings for a write, as "severity id". */
const callers: Record<string, (given: any, old?: any) => Promise<string[]>> = {
  async webhook(given, old) {
    const metadata = old && { ...given.metadata, resourceVersion: (await api.get(old)).body.metadata.resourceVersion };
    const path = `/apis/${Widget.apiVersion}/namespaces/default/widgets/${given.metadata.name}?dryRun=All`;
    const { message, warnings } = await (old ? api.call("PUT", path, { ...given, metadata }) : api.dryRun(given));
    const ids = (text: string) => text.match(/widget\/[\w-]+/g) ?? [];
    return [...ids(message).map((id) => `deny ${id}`), ...ids(warnings.join()).map((id) => `warn ${id}`)];
  },
  check: async (given) =>
    brief(
      await command(
        ["check", "--cluster", "--as=someone", folderWith({ "a.json": JSON.stringify(given) })],
        given.metadata.name,
      ),
    ),
  audit: async (given) => brief(await command(["audit"], storedName(given.metadata.name))),
  admit: (given, oldObject) =>
    admit(handler, { object: given, oldObject, cluster: [banned] }).then(
      ({ findings }) => brief(findings),
      ({ message }) => [`deny ${/widget\/[\w-]+/.exec(message)?.[0]}`],
    ),
};

describe.each(Object.entries(callers))("%s", (caller, findingsFor) => {
  test.each(Object.entries(creates))("create: %s", async (name, { spec, metadata, findings, stored = findings }) => {
    expect((await findingsFor(widget(name, spec, metadata))).sort()).toEqual(caller === "audit" ? stored : findings);
  });

  test("a rule that throws is named, and is no pass", async () => {
    expect(await findingsFor(widget("throws", { trait: "throws" }))).toEqual(["deny widget/throws"]);
  });

  // An audit sees no updates.
  test.each(caller === "audit" ? [] : Object.entries(updates))("update: %s", async (name, write) => {
    expect(await findingsFor(widget(name, write.spec, write.metadata), widget(name, write.old!))).toEqual(
      write.findings,
    );
  });
});

describe("what kubectl shows", () => {
  const create = async (given: object) =>
    (await plane.kubectl(["create", "--dry-run=server", "-f", "-"], JSON.stringify(given))).stderr;

  test.each([
    ["throws", "rule widget/throws failed: oops"],
    ["hangs", "rule widget/hangs failed: it did not finish within 4500 ms"],
  ])("a rule that %s is named, in the log too", async (trait, message) => {
    expect(await create(widget("w", { trait }))).toContain(message);
    expect(entries).toContainEqual(
      expect.objectContaining({ level: "error", rule: `widget/${trait}`, error: message }),
    );
  });

  test("a fault with no field", async () => {
    expect(await create(widget("w", { trait: "whole" }))).toBe(
      'The Widget "w" is invalid: (object): it is wrong as a whole. [widget/whole]\n',
    );
  });

  test("a refused delete", async () => {
    const { stderr } = await plane.kubectl(["delete", "widget", storedName("a-rule-on-deletion")]);
    expect(stderr).toMatch(/\(Forbidden\).*Widget "stored-a-rule-on-deletion" cannot be deleted: it is in use\. \[/);
  });

  test("a generated name is shown by its prefix, so that every try reads the same", async () => {
    const generated = widget("", { size: 9 }, { name: undefined, generateName: "w-" });
    expect(await create(generated)).toBe('The Widget "w-" is invalid: spec.size: is big. [widget/size]\n');
  });
});
