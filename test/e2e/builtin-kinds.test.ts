import { afterAll, beforeAll, expect, test } from "vitest";
import { containersOf, defineHandler, defineKind, kinds, requesterCan, start, subresourceOf } from "kube-gatehouse";
import type { Handler, RunningOperator } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { folderWith, runInProcess } from "../cli/run-command.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";

const rule = (id: string, check: (request: any) => any, more = {}) => ({ id, description: id, check, ...more });
const no = (message: string, field = "") => ({ field, message });
const asked: any[] = [];

const handlers: Handler[] = [
  defineHandler(kinds.Pod, {
    rules: [
      rule("pod/images", ({ object }) =>
        containersOf(object).flatMap(({ container, field }) =>
          container.image === "bad" ? no("is banned", field) : [],
        ),
      ),
    ],
  }),
  defineHandler(subresourceOf(kinds.Pod, "exec"), {
    rules: [rule("exec/shell", ({ object }) => no(`${object.metadata.name} may not run ${object.command.join(" ")}`))],
  }),
  defineHandler(subresourceOf(kinds.Pod, "eviction"), { rules: [rule("eviction/never", () => no("it must stay"))] }),
  defineHandler(subresourceOf(kinds.Pod, "status"), {
    rules: [rule("status/message", ({ object }) => object.status.message && no("is not wanted", "status.message"))],
  }),
  defineHandler(subresourceOf(kinds.StatefulSet, "scale"), {
    rules: [rule("scale/zero", ({ object }) => !object.spec.replicas && no("cannot be 0", "spec.replicas"))],
  }),
  defineHandler(kinds.Deployment, {
    rules: [
      rule(
        "deployment/replicas",
        async (request) => {
          const { metadata, spec } = request.object;
          if (spec.replicas <= 3) return;
          asked.push({ ...request.user });
          if (await requesterCan(request, { verb: "overscale", kind: kinds.Deployment, ...metadata })) return;
          return no(`${spec.replicas} is too many for ${metadata.labels.app}`, "spec.replicas");
        },
        { subresources: ["scale"], asksRbac: true },
      ),
    ],
  }),
  defineHandler(defineKind({ ...kinds.NetworkPolicy, plural: "networkpolicys" }), { rules: [rule("typo", () => {})] }),
];
const named = (more: object) =>
  defineHandler(kinds.ConfigMap, { name: "extra", ...more, rules: [rule("extra", () => no("no"))] });

let plane: ControlPlane;
let running: RunningOperator | undefined;
let options: Awaited<ReturnType<ControlPlane["startOptions"]>>;
const { log, entries } = recordedLog();
const kubectl = async (args: string, input?: object) =>
  (await plane.kubectl(args.split(" "), JSON.stringify(input))).stderr;
const operatorWith = (...more: Handler[]) => ({
  name: "acme",
  defaultNamespace: "home",
  handlers: [...handlers, ...more],
});
async function serve(...more: Handler[]) {
  await running?.stop();
  running = await start(operatorWith(...more), { ...options, log });
}
const template = { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "web", image: "web" }] } };
const workload = (kind: string, replicas = 1) => ({
  apiVersion: "apps/v1",
  kind,
  metadata: { name: "web", labels: { app: "web" } },
  spec: { replicas, selector: { matchLabels: { app: "web" } }, template },
});

beforeAll(async () => {
  plane = await startControlPlane({ apiServerArgs: ["--runtime-config=batch/v1=false"] });
  options = await plane.startOptions();
  await kubectl("run app --image=good");
  for (const kind of ["Deployment", "StatefulSet"]) await kubectl("create -f -", workload(kind));
  await kubectl("create role scale --verb=get,patch,update --resource=deployments,deployments/scale");
  await kubectl("create rolebinding scale --role=scale --group=system:authenticated");
  await kubectl("create role overscale --verb=overscale --resource=deployments");
  await kubectl("create rolebinding overscale --role=overscale --user=lead");
  await serve();
  await eventually(async () => expect(await kubectl("run probe --image=bad --dry-run=server")).toContain("pod/images"));
});
afterAll(async () => {
  await running?.stop();
  await plane.stop();
});

const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: "app" } };
test.each([
  ["debug app --image=bad --profile=general", "spec.ephemeralContainers[0]: is banned. [pod/images]"],
  ["exec app -- sh -l", 'exec is refused for Pod "app": app may not run sh -l. [exec/shell]'],
  ["create --raw /api/v1/namespaces/default/pods/app/eviction -f -", "it must stay. [eviction/never]"],
  [
    'patch pod app --subresource=status -p {"status":{"message":"x"}}',
    "status.message: is not wanted. [status/message]",
  ],
  ["scale statefulset web --replicas=0", "spec.replicas: cannot be 0. [scale/zero]"],
  ["scale deployment web --replicas=9 --as=dev", "spec.replicas: 9 is too many for web. [deployment/replicas]"],
  [
    'patch deployment web -p {"spec":{"replicas":9}} --as=dev',
    "spec.replicas: 9 is too many for web. [deployment/replicas]",
  ],
])("kubectl %s is refused", async (args, message) => expect(await kubectl(args, eviction)).toContain(message));

test.each([
  "debug app --image=good --profile=general",
  "scale deployment web --replicas=0 --as=dev",
  "scale deployment web --replicas=9 --as=lead",
  "run own --image=bad --namespace=home",
  "run privileged --image=good --privileged",
])("kubectl %s passes", async (args) => expect(await kubectl(args)).not.toMatch(/error|invalid|denied/i));

test("a rule is told the requester's uid", async () => {
  await kubectl("scale deployment web --replicas=8 --as=dev --as-uid=42");
  expect(asked.at(-1)).toMatchObject({ username: "dev", uid: "42" });
});

test("check asks the cluster's RBAC about --as, and audit passes over a rule about who asks", async () => {
  const folder = folderWith({ "a.json": JSON.stringify(workload("Deployment", 7)) });
  const run = async (...args: string[]) => {
    const { stdout } = await runInProcess(operatorWith(), [...args, "--kubeconfig", plane.kubeconfig, "-o", "json"]);
    return JSON.parse(stdout).findings.map(({ severity }: any) => severity);
  };
  expect(await run("check", "--cluster", folder, "--as=dev")).toEqual(["deny"]);
  expect(await run("check", "--cluster", folder, "--as=lead")).toEqual([]);
  expect(await run("check", "--cluster", folder)).toEqual(["unchecked"]);
  expect(await run("audit")).toEqual([]);
});

test("a rule on replicas covers scale with no option, and a rule on something else does not stop it", async () => {
  await kubectl("create -f -", workload("ReplicaSet", 5));
  const rules = [
    rule("set/few", ({ object }) => object.spec.replicas > 3 && no("is too many", "spec.replicas")),
    rule("set/owner", ({ object }) => !object.metadata.labels.owner && no("has no owner", "metadata.labels")),
  ];
  await serve(defineHandler(kinds.ReplicaSet, { rules }));
  const scale = (replicas: number) => kubectl(`scale replicaset web --dry-run=server --replicas=${replicas}`);
  await eventually(async () => expect(await scale(9)).toContain("is too many. [set/few]"));
  expect(await scale(2)).toBe("");
  await serve();
});

test("a handler whose resource the cluster does not serve is warned of at start", async () => {
  await serve(defineHandler(kinds.Job, { rules: [rule("job", () => {})] }));
  await eventually(() =>
    expect([...new Set(entries.flatMap(({ problem }) => problem ?? []))]).toEqual([
      "the plural of NetworkPolicy is networkpolicies, not networkpolicys",
      expect.stringContaining("does not serve Job in batch/v1"),
    ]),
  );
});

test("registration adds, changes and removes what a handler matches, and keeps what others added", async () => {
  const name = "extra.configmaps.core.acme";
  const configuration = async () => (await plane.cluster.get(ValidatingWebhooks, { name: "acme" }))!;
  const entry = async () => (await configuration()).webhooks!.find((webhook) => webhook.name === name);
  const requirement = (key: string) => ({ key, operator: "In", values: ["yes"] });
  const condition = (called: string) => ({ name: called, expression: "true" });
  const matching = (key: string) => ({
    objectSelector: { matchLabels: { [key]: "yes" } },
    matchConditions: [condition(key)],
  });

  await serve(named({ ...matching("first"), failurePolicy: "Ignore", timeoutSeconds: 2 }));
  expect(await entry()).toMatchObject({
    failurePolicy: "Ignore",
    timeoutSeconds: 2,
    matchConditions: [condition("first")],
  });
  const path = `/webhooks/${(await configuration()).webhooks!.length - 1}`;
  const edits = [
    { op: "add", path: `${path}/objectSelector/matchExpressions/-`, value: requirement("cloud") },
    { op: "add", path: `${path}/matchConditions/-`, value: condition("cloud") },
    { op: "remove", path: `${path}/clientConfig/caBundle` },
  ];
  await plane.cluster.patch(ValidatingWebhooks, { name: "acme" }, edits, { type: "json" });
  await eventually(async () => expect((await entry())!.clientConfig.caBundle).toBeTruthy());

  await serve(named(matching("second")));
  expect(await entry()).toMatchObject({
    failurePolicy: "Fail",
    objectSelector: { matchExpressions: ["cloud", "second"].map(requirement) },
    matchConditions: ["cloud", "second"].map(condition),
  });
  const { resourceVersion } = (await configuration()).metadata;
  await serve(named(matching("second")));
  expect((await configuration()).metadata.resourceVersion).toBe(resourceVersion);

  await serve(named({}));
  expect(await entry()).toMatchObject({
    objectSelector: { matchExpressions: [requirement("cloud")] },
    matchConditions: [condition("cloud")],
  });
  await serve();
  expect(await entry()).toBeUndefined();
});
