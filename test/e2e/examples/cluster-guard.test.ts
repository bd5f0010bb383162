import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { ingressOf, levelLabel, namespaceOf, podOf, workloadOf } from "../../examples/cluster-guard/pods.ts";
import { apiOf, type Api } from "../../support/api.ts";
import { startBalancer } from "../../support/balancer.ts";
import { eventually } from "../../support/eventually.ts";
import { serveExample } from "../../support/example-process.ts";
import { expectTranscript, guardPage, serveGuardPage } from "../../support/guard-page.ts";

const restricted = { [levelLabel]: "restricted" };
const sealed = { "guard.example/sealed": "true" };
const inject = { "guard.example/inject": "true" };
const networking = "/apis/networking.k8s.io/v1";
const privileged = { privileged: true };
// With no nodes, this is as far as an exec that admission allows can get.
const noNode = "does not have a host assigned";

let plane: ControlPlane;
let api: Api;
let balancer: Awaited<ReturnType<typeof startBalancer>>;
beforeAll(async () => {
  [plane, balancer] = await Promise.all([startControlPlane(), startBalancer()]);
  api = apiOf(plane);
  // The example's own Namespace is labelled too, which must not lock it out.
  await api.given(namespaceOf("guard-system", restricted), namespaceOf("strict", restricted), namespaceOf("open"));
  await api.given(namespaceOf("mild", { [levelLabel]: "baseline" }));
});
afterAll(() => (balancer.close(), plane.stop()));

/** Adds a replica behind the balancer until the test ends. */
async function startReplica() {
  const port = (await plane.startOptions()).webhooksPort!;
  const flags = ["--namespace=guard-system", `--webhook-url=${balancer.url}`, `--webhooks-port=${port}`];
  const replica = await serveExample(plane, "cluster-guard", flags);
  balancer.backends.push(port);
  onTestFinished(() => void (balancer.backends = []));
  await eventually(async () => {
    expect((await api.dryRun(podOf("strict", "a", {}))).message).toContain("[restricted/");
    expect((await api.dryRun(podOf("mild", "a", {}, inject))).body.spec.initContainers).toHaveLength(1);
  });
  return replica;
}

/** What kubectl prints as an error, which is "" when it succeeds. */
async function errorOf(command: string) {
  const { code, stderr } = await plane.kubectl(command.split(" "));
  return code === 0 ? "" : stderr;
}

test("kubectl debug, scale and exec are refused with the fix, and pass otherwise", async () => {
  await startReplica();
  await expectTranscript(plane, "examples/cluster-guard/README.md");

  await api.given(podOf("strict", "app"), podOf("mild", "app"), podOf("open", "app", {}, sealed));
  const debug = (namespace: string, profile: string) =>
    errorOf(`debug app -n ${namespace} --image=tools --profile=${profile}`);
  expect(await debug("mild", "sysadmin")).toContain(
    "spec.ephemeralContainers[0].securityContext.privileged: the container is privileged. Remove privileged, or set it to false. With kubectl debug, use --profile=baseline or --profile=restricted. [baseline/privileged]",
  );
  expect(await debug("strict", "baseline")).toContain("use --profile=restricted. [restricted/capabilities]");
  expect(await debug("mild", "baseline")).toBe("");
  expect(await debug("strict", "restricted")).toBe("");
  expect(await debug("open", "sysadmin")).toBe("");

  const exec = (namespace: string) => errorOf(`exec app -n ${namespace} -- date`);
  expect(await exec("mild")).toContain(noNode);
  await api.patch(podOf("mild", "app"), { metadata: { labels: sealed } });
  expect(await exec("mild")).toContain("the Pod is sealed. Read its logs instead");
  await api.patch(podOf("mild", "app"), { metadata: { labels: null } });
  expect(await exec("mild")).toContain(noNode);
  expect(await exec("open")).toContain(noNode);

  const deployment = (namespace: string, name: string) => workloadOf("Deployment", podOf(namespace, name));
  await api.given(deployment("mild", "web"), deployment("mild", "db"), deployment("open", "web"));
  for (const command of [
    "create clusterrole deployer --verb=get,create,patch,update --resource=deployments,deployments/scale",
    "create clusterrolebinding deployer --clusterrole=deployer --user=developer --user=on-call",
    "create rolebinding overscale -n mild --role=overscale --user=on-call",
  ]) {
    expect(await errorOf(command)).toBe("");
  }
  await api.given({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    metadata: { name: "overscale", namespace: "mild" },
    rules: [{ apiGroups: ["apps"], resources: ["deployments"], resourceNames: ["web"], verbs: ["overscale"] }],
  });
  const refusal =
    "spec.replicas: developer may not raise this Deployment to 11 replicas. Ask for at most 10, or for a Role with the verb overscale on deployments.apps. [deployment/overscale]";
  for (const route of [
    "scale deployment web --replicas=11",
    'patch deployment web -p {"spec":{"replicas":11}}',
    "create deployment large --image=app --replicas=11",
  ]) {
    expect(await errorOf(`${route} -n mild --as=developer`), route).toContain(refusal);
  }
  expect(await errorOf("scale deployment web --replicas=10 -n mild --as=developer")).toBe("");
  expect(await errorOf("scale deployment web --replicas=11 -n open --as=developer")).toBe("");
  await eventually(async () =>
    expect(await errorOf("scale deployment web --replicas=20 -n mild --as=on-call")).toBe(""),
  );
  expect(await errorOf("scale deployment db --replicas=20 -n mild --as=on-call")).toContain("[deployment/overscale]");
  expect(await errorOf("set image deployment/web app=next -n mild --as=developer")).toBe("");
  expect(await errorOf("scale deployment web --replicas=15 -n mild --as=developer")).toBe("");
  expect(await errorOf("scale deployment web --replicas=16 -n mild --as=developer")).toContain("to 16 replicas");
  expect((await api.get(deployment("mild", "web"))).body.spec.replicas).toBe(15);
});

test("a Pod gets one sidecar at creation, and a stopped guard blocks only the Namespaces that it guards", async () => {
  const replica = await startReplica();
  const sidecars = async (pod: any) => (await api.get(pod)).body.spec.initContainers?.map(({ name }: any) => name);
  const injected = podOf("strict", "injected", undefined, inject);
  const windows = podOf("strict", "windows", { runAsNonRoot: true }, inject);
  windows.spec.os = { name: "windows" };
  const [labelledLater, unguarded] = [podOf("strict", "later"), podOf("open", "unguarded", {}, inject)];
  await api.given(injected, windows, labelledLater, unguarded);
  for (const pod of [injected, labelledLater]) {
    expect((await api.patch(pod, { metadata: { labels: { ...inject, edited: "yes" } } })).message).toBe("");
  }
  const found = await Promise.all([injected, windows, labelledLater, unguarded].map(sidecars));
  expect(found).toEqual([["guard-sidecar"], ["guard-sidecar"], undefined, undefined]);

  expect(await replica.stop()).toBe(0);
  for (const namespace of ["open", "guard-system"]) {
    const pod = podOf(namespace, "while-stopped", privileged, inject);
    await api.given(pod, workloadOf("Deployment", pod), workloadOf("ReplicaSet", pod));
    expect(await sidecars(pod)).toBeUndefined();
  }
  // The sidecar's webhook is called first. It fails open, so the refusal is that of the level's webhook.
  const { message } = await api.create(podOf("strict", "while-stopped", undefined, inject));
  expect(message).toMatch(/failed calling webhook "[^"]*restricted/);
});

test("of eight concurrent Ingresses that share a host, on two replicas, exactly one is stored", async () => {
  const replicas = [await startReplica(), await startReplica()];
  await balancer.hangUp();
  for (let round = 0; round < 20; round++) {
    const shared = `shared-${round}.example`;
    const rivals = Array.from({ length: 8 }, (_, rival) => {
      const own = Array.from({ length: 7 }, (_host, at) => `${at % 2 ? "a" : "z"}${at}.${rival}.${round}.example`);
      return ingressOf(rival % 2 ? "mild" : "strict", `round-${round}-${rival}`, own.toSpliced(rival, 0, shared));
    });
    const answers = await Promise.all(
      rivals.map((ingress) =>
        api.call("POST", `${networking}/namespaces/${ingress.metadata.namespace}/ingresses`, ingress),
      ),
    );
    for (const { message } of answers.filter(({ ok }) => !ok)) {
      expect(message).toContain(shared);
      expect(message).toContain("[ingress/unique-host]");
    }
    const { items } = (await api.call("GET", `${networking}/ingresses`)).body;
    const holders = items.filter(({ spec }: any) => spec.rules.some(({ host }: any) => host === shared));
    expect(holders, `round ${round}`).toHaveLength(1);
  }
  for (const { metrics } of replicas) {
    expect(await metrics()).toMatch(/^gatehouse_findings_total\{rule="ingress\/unique-host",severity="deny"\} [1-9]/m);
  }
}, 300_000);

test("the page on guarding built-in kinds prints what it shows", async () => {
  await serveGuardPage(plane);
  await api.given(namespaceOf("probe", { stage: "prod" }));
  const probe = podOf("probe", "a");
  await eventually(async () => expect((await api.dryRun(probe)).message).toContain("[pod/registry]"));
  probe.spec.containers[0].image = "registry.example/app";
  await eventually(async () => expect((await api.dryRun(probe)).body.spec.automountServiceAccountToken).toBe(false));
  await expectTranscript(plane, guardPage);
});
