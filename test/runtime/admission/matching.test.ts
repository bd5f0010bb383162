import { describe, expect, test } from "vitest";
import { containersOf, defineHandler, definePodHandlers, kinds, requesterCan, subresourceOf } from "kube-gatehouse";
import { admit } from "kube-gatehouse/testing";
import { folderWith, runInProcess } from "../../cli/run-command.ts";
import { objectsIn } from "../../support/chart.ts";

const always = { id: "always", description: "", check: () => ({ field: "data", message: "is wrong" }) };
const severities = ({ findings }: { findings: any[] }) => findings.map(({ severity }) => severity);
const namespace = (name: string, labels = {}) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
const cluster = [namespace("prod", { stage: "prod" }), namespace("dev")];
const inProd = { namespaceSelector: { matchLabels: { stage: "prod" } } };
const gold = { objectSelector: { matchLabels: { tier: "gold" } } };
const at = (name: string, labels?: object): any => ({ metadata: { name: "a", namespace: name, labels } });

describe("without an API server, a handler matches as with one", () => {
  test.each([
    ["a selected Namespace", inProd, { object: at("prod") }, ["deny"]],
    ["another Namespace", inProd, { object: at("dev") }, []],
    ["a Namespace that is not known", inProd, { object: at("lost") }, ["unchecked"]],
    ["a skipped one needs no lookup", { ...inProd, skipNamespaces: ["lost"] }, { object: at("lost") }, []],
    ["a selected object", gold, { object: at("dev", { tier: "gold" }) }, ["deny"]],
    ["another object", gold, { object: at("dev") }, []],
    [
      "one that loses its label",
      gold,
      { object: { ...at("dev"), data: {} }, oldObject: at("dev", { tier: "gold" }) },
      ["deny"],
    ],
    [
      "a match condition",
      { matchConditions: [{ name: "a", expression: "true" }] },
      { object: at("dev") },
      ["unchecked"],
    ],
  ])("%s", async (_name, match, write, expected) => {
    const handler = defineHandler(kinds.ConfigMap, { ...match, rules: [always] });
    expect(severities(await admit(handler, { ...write, cluster }))).toEqual(expected);
  });

  test("a Namespace is selected by its own labels, and any other cluster-scoped object always", async () => {
    const run = async (kind: any, labels: object) =>
      severities(
        await admit<any>(defineHandler(kind, { ...inProd, rules: [always] }), {
          object: { metadata: { name: "n", labels } },
        }),
      );
    const found = [
      await run(kinds.Namespace, { stage: "prod" }),
      await run(kinds.Namespace, {}),
      await run(kinds.Node, {}),
    ];
    expect(found).toEqual([["deny"], [], ["deny"]]);
  });

  test("a mutation that may not apply is not applied", async () => {
    const mutations = [{ id: "m", description: "", mutate: ({ object }: any) => void (object.data = { a: "b" }) }];
    const verdict = await admit(defineHandler(kinds.ConfigMap, { ...inProd, mutations }), { object: at("lost") });
    expect([verdict.object.data, severities(verdict)]).toEqual([undefined, ["unchecked"]]);
  });

  test("a rule that throws in a handler that fails open is a warning", async () => {
    const rules = [{ ...always, check: () => Promise.reject(new Error("oops")) }];
    const verdict = await admit(defineHandler(kinds.ConfigMap, { failurePolicy: "Ignore", rules }), {
      object: at("dev"),
    });
    expect([verdict.allowed, severities(verdict)]).toEqual([true, ["warn"]]);
  });
});

const scaling = [{ ...always, subresources: ["scale" as const] }];
test.each([
  [() => defineHandler(kinds.Pod, { name: "My Rules" }), "cannot name a handler"],
  [() => defineHandler(kinds.Pod, { timeoutSeconds: 31 }), "from 1 to 30"],
  [() => defineHandler(kinds.Pod, { objectSelector: { matchLabels: { a: "b c" } } }), "not a label value"],
  [() => defineHandler(subresourceOf(kinds.Pod, "exec"), gold), "exec carries no labels"],
  [() => defineHandler(kinds.Deployment, { ...gold, rules: scaling }), "scale carries no labels"],
  [() => defineHandler(kinds.Pod, { rules: scaling }), "Pod has no subresource scale"],
  [() => subresourceOf(kinds.Deployment, "exec"), "Deployment has no subresource exec"],
])("a declaration that would guard nothing is refused: %#", (declare, message) => expect(declare).toThrow(message));

describe("mutations", () => {
  const inject = (more = {}) =>
    defineHandler(kinds.Pod, {
      mutations: [
        {
          id: "inject",
          description: "",
          ...more,
          mutate({ object: { metadata, spec } }) {
            metadata.labels = { ...metadata.labels, injected: "true" };
            spec!.containers!.push({ name: "sidecar" });
          },
        },
        { id: "stamp", description: "", mutate: ({ object }) => void (object.metadata.annotations = { seen: "yes" }) },
      ],
    });
  const pod = (image: string) => ({ ...at("dev"), spec: { containers: [{ name: "app", image }] } });
  const effects = ({ object: { metadata, spec } }: any) => [
    metadata.labels,
    spec.containers.length,
    metadata.annotations,
  ];

  test.each([
    ["a create gets all of it", {}, undefined, [{ injected: "true" }, 2, { seen: "yes" }]],
    ["an update of metadata gets none of one that edits the spec", {}, pod("a"), [undefined, 1, { seen: "yes" }]],
    ["one for creates skips an update", { on: ["create"] }, pod("b"), [undefined, 1, { seen: "yes" }]],
  ])("%s", async (_name, more, oldObject, expected) => {
    expect(effects(await admit(inject(more), { object: pod("a"), oldObject }))).toEqual(expected);
  });
});

describe("one rule for every Pod template", () => {
  const pinned = {
    id: "pod/pinned",
    description: "",
    check: ({ object }: any) =>
      containersOf(object).flatMap(({ container, field }) =>
        container.image === "latest" ? [{ field: `${field}.image`, message: "is not pinned" }] : [],
      ),
  };
  const handlers = definePodHandlers({ rules: [pinned] });
  const template = {
    spec: {
      initContainers: [
        { name: "a", image: "v1" },
        { name: "b", image: "latest" },
      ],
    },
  };
  const handlerOf = (kind: string): any => handlers.find((handler) => handler.kind.kind === kind);

  test.each([
    ["Pod", template, ""],
    ["PodTemplate", { template }, "template."],
    ["CronJob", { spec: { jobTemplate: { spec: { template } } } }, "spec.jobTemplate.spec.template."],
    ...["DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"].map(
      (kind): [string, object, string] => [kind, { spec: { template } }, "spec.template."],
    ),
  ])("%s", async (kind, body, prefix) => {
    const { findings } = await admit(handlerOf(kind), { object: { ...at("dev"), ...body } });
    expect(findings).toMatchObject([{ rule: "pod/pinned", field: `${prefix}spec.initContainers[1].image` }]);
  });

  test("a violator can be scaled down", async () => {
    const [object, oldObject] = [0, 3].map((replicas) => ({ ...at("dev"), spec: { replicas, template } }));
    expect(severities(await admit(handlerOf("ReplicaSet"), { object, oldObject }))).toEqual(["warn"]);
  });

  test("the rule reference lists it once", async () => {
    const { stdout } = await runInProcess({ name: "acme", handlers }, ["manifests", "rules"]);
    expect(stdout.match(/pod\/pinned/g)).toHaveLength(1);
  });
});

test.each([
  ["Pods", kinds.Pod, {}, true],
  ["their eviction", subresourceOf(kinds.Pod, "eviction"), {}, true],
  ["Secrets", kinds.Secret, {}, true],
  ["Pods, failing open", kinds.Pod, { failurePolicy: "Ignore" }, false],
  ["Pods, opting in", kinds.Pod, { guardsOwnNamespace: true }, false],
  ["exec", subresourceOf(kinds.Pod, "exec"), {}, false],
  ["Ingresses", kinds.Ingress, {}, false],
])("whether a handler of %s leaves out the operator's namespace", async (_name, kind: any, more: any, isLeftOut) => {
  const operator = { name: "acme", handlers: [defineHandler(kind, { ...more, rules: [always] })] };
  const [configuration] = objectsIn(
    (await runInProcess(operator, ["manifests", "webhooks", "--namespace=home"])).stdout,
  );
  const excluded = { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: ["home"] }] };
  expect(configuration.webhooks[0].namespaceSelector).toEqual(isLeftOut ? excluded : undefined);
});

describe("who is asking", () => {
  const forGroup = {
    id: "admins-only",
    description: "",
    check: ({ user }: any) => (user.groups.includes("admins") ? undefined : { field: "", message: user.groups.join() }),
  };
  const byRbac = {
    id: "rbac",
    description: "",
    asksRbac: true,
    check: async (request: any) =>
      (await requesterCan(request, { verb: "bless", kind: kinds.Ingress })) ? undefined : always.check(),
  };
  const check = async (rule: any, ...args: string[]) => {
    const folder = folderWith({
      "a.json": JSON.stringify({ apiVersion: "networking.k8s.io/v1", kind: "Ingress", ...at("dev") }),
    });
    const operator = { name: "acme", handlers: [defineHandler(kinds.Ingress, { rules: [rule] })] };
    const { stdout } = await runInProcess(operator, ["check", folder, "-o", "json", ...args]);
    return JSON.parse(stdout).findings.map(({ severity, message }: any) => `${severity}: ${message}`);
  };

  test.each([
    [forGroup, [], ["unchecked: not checked: it depends on who is asking, which --as can say"]],
    [forGroup, ["--as", "kim", "--as-group", "devs", "--as-group", "admins"], []],
    [forGroup, ["--as", "kim"], ["deny: system:authenticated"]],
    [
      forGroup,
      ["--as", "system:serviceaccount:a:b"],
      ["deny: system:serviceaccounts,system:serviceaccounts:a,system:authenticated"],
    ],
    [byRbac, ["--as", "kim"], ["unchecked: not checked: it asks RBAC, which needs --cluster"]],
  ])("check %#", async (rule, args, expected) => expect(await check(rule, ...args)).toEqual(expected));

  test("admit answers for RBAC, and its denial is never ratcheted", async () => {
    const handler = defineHandler(kinds.Ingress, { rules: [byRbac] });
    const write = { object: at("dev"), oldObject: at("dev", { a: "b" }) };
    expect(severities(await admit(handler, write))).toEqual(["deny"]);
    expect(severities(await admit(handler, { ...write, requesterCan: ({ verb }) => verb === "bless" }))).toEqual([]);
  });

  test.each([
    ["without saying so", { ...byRbac, asksRbac: false }],
    [
      "about someone else",
      { ...byRbac, check: (request: any) => byRbac.check({ ...request, user: { username: "x", groups: [] } }) },
    ],
  ])("a rule cannot ask %s", async (_name, rule) => {
    await expect(admit(defineHandler(kinds.Ingress, { rules: [rule] }), { object: at("dev") })).rejects.toThrow(
      "asksRbac",
    );
  });
});
