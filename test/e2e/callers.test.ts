import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { once } from "node:events";
import { execFileSync } from "node:child_process";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import selfsigned from "selfsigned";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { issueCa } from "../../certs/issue.ts";
import { freePort } from "../../runtime/testing/processes.ts";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { asDefault, home, namespace, provider, reviewOf } from "../support/objects.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue, spawnService, startService, type Service } from "../support/service-process.ts";

const folder = mkdtempSync(join(tmpdir(), "callers-"));
const write = (name: string, text: string) => (writeFileSync(join(folder, name), text), join(folder, name));
const rbacOf = (...flags: string[]) =>
  execFileSync(process.execPath, ["dist/main.js", "manifests", "rbac", ...flags], { encoding: "utf8" });

let plane: ControlPlane;
let api: Api;
let kubeconfig: string;
let webhooksPort: number;
let clientCa: string;

async function clientCertificate(ca: { cert: string; key: string }) {
  const { cert, private: key } = await selfsigned.generate([{ name: "commonName", value: "kube-apiserver" }], {
    ca,
    keyType: "ec",
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - 60_000),
    extensions: [{ name: "extKeyUsage", clientAuth: true }],
  });
  return { cert, key };
}

beforeAll(async () => {
  webhooksPort = await freePort();
  const ca = await issueCa("clients", Date.now());
  clientCa = write("ca.crt", ca.cert);
  const { cert, key } = await clientCertificate(ca);
  const user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
  const users = [{ name: `127.0.0.1:${webhooksPort}`, user }];
  const configuration = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "WebhookAdmissionConfiguration",
    kubeConfigFile: write("webhooks.kubeconfig", JSON.stringify({ apiVersion: "v1", kind: "Config", users })),
  };
  const plugins = ["ValidatingAdmissionWebhook", "MutatingAdmissionWebhook"].map((name) => ({ name, configuration }));
  const admission = { apiVersion: "apiserver.config.k8s.io/v1", kind: "AdmissionConfiguration", plugins };
  plane = await startControlPlane({
    apiServerArgs: [`--admission-control-config-file=${write("admission.json", JSON.stringify(admission))}`],
  });
  api = apiOf(plane);
  await api.given(namespace(home), namespace("pay"), namespace("agents"));
  kubeconfig = await kubeconfigUnder(plane, rbacOf());
});
afterAll(async () => {
  await plane.stop();
  rmSync(folder, { recursive: true });
});

let pods = 0;
/** A Pod whose status shows these addresses, until the test ends. */
async function podAt(addresses: string[], inside: string, { phase = "Running", hostNetwork = false } = {}) {
  const metadata = { name: `pod-${++pods}`, namespace: inside };
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata,
    spec: { hostNetwork, containers: [{ name: "a", image: "a" }] },
  };
  await api.given(pod);
  const status = { phase, podIP: addresses[0], podIPs: addresses.map((ip) => ({ ip })) };
  expect((await api.patch(pod, { status }, "/status")).message).toBe("");
  const selector = `fieldSelector=status.podIP=${addresses[0]},metadata.name=${metadata.name}&resourceVersion=0`;
  await eventually(async () => expect((await api.call("GET", `/api/v1/pods?${selector}`)).body.items).toHaveLength(1));
  onTestFinished(() => api.delete(pod) as any);
  return pod;
}

/** Sends a made-up review straight to the port, on a new connection. */
async function callFrom(localAddress: string, { ports }: Service, object = provider("made-up"), tls = {}) {
  const url = `https://127.0.0.1:${ports.webhooks}/validate/terraform.appvia.io/providers`;
  const headers = { "content-type": "application/json" };
  const request = https.request(url, {
    method: "POST",
    headers,
    localAddress,
    agent: false,
    rejectUnauthorized: false,
    ...tls,
  });
  const [response] = await once(request.end(JSON.stringify(reviewOf(object))), "response");
  return { status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
}

describe("by default", () => {
  let service: Service;
  beforeAll(async () => void (service = await startService({ kubeconfig })));
  afterAll(() => service.stop());

  test.for([
    { caller: "a tenant's running Pod", inside: "pay", status: 403 },
    { caller: "a tenant's pending Pod", inside: "pay", phase: "Pending", status: 403 },
    { caller: "a Pod that has succeeded", inside: "pay", phase: "Succeeded", status: 200 },
    { caller: "a Pod that has failed", inside: "pay", phase: "Failed", status: 200 },
    { caller: "a Pod on the host's network", inside: "pay", hostNetwork: true, status: 200 },
    { caller: "a Pod in kube-system", inside: "kube-system", status: 200 },
    { caller: "a Pod in our own namespace", inside: home, status: 200 },
  ])("$caller gets $status, and any other address a verdict", async ({ inside, status, ...options }) => {
    await podAt(["127.0.0.7"], inside, options);
    expect((await callFrom("127.0.0.7", service)).status).toBe(status);
    expect((await callFrom("127.0.0.8", service)).status).toBe(200);
  });

  test("a Pod is also known by its second address", async () => {
    await podAt(["::1", "127.0.0.7"], "pay");
    expect([(await callFrom("127.0.0.7", service)).status, (await callFrom("127.0.0.8", service)).status]).toEqual([
      403, 200,
    ]);
  });

  test("an address is answered as soon as it is free, or a trusted Pod has it too", async () => {
    const tenant = await podAt(["127.0.0.7"], "pay");
    expect((await callFrom("127.0.0.7", service)).status).toBe(403);
    await api.delete(tenant);
    expect((await callFrom("127.0.0.7", service)).status).toBe(200);
    await podAt(["127.0.0.7"], "pay");
    await podAt(["127.0.0.7"], "kube-system");
    expect((await callFrom("127.0.0.7", service)).status).toBe(200);
  });

  test("a refused call takes no claim, and is counted and logged", async () => {
    const refused = async () =>
      metricValue(await service.metrics(), "gatehouse_caller_checks_total", { result: "refused" });
    const [before, pod] = [await refused(), await podAt(["127.0.0.7"], "pay")];
    const { text } = await callFrom("127.0.0.7", service, provider("made-up", {}, asDefault));
    expect(JSON.parse(text).message).toContain(
      `127.0.0.7 is Pod pay/${pod.metadata.name}, outside --trusted-namespaces`,
    );
    expect((await api.create(provider("real", {}, asDefault))).message).toBe("");
    expect(await refused()).toBe(before + 1);
    expect(service.logs).toContainEqual(expect.objectContaining({ msg: "refused a caller", address: "127.0.0.7" }));
  });
});

test("where the API server calls through a Pod elsewhere, doctor names the flag, which mends it", async () => {
  await podAt(["127.0.0.1"], "agents");
  const refusing = await startService({ kubeconfig });
  const doctor = spawnService(["doctor"], { KUBECONFIG: plane.kubeconfig });
  expect(await doctor.exited).toBe(1);
  expect(doctor.logs.map(({ text }) => text).join(" ")).toContain("Add its namespace to --trusted-namespaces");
  await refusing.stop();
  const service = await startService({ kubeconfig, args: ["--trusted-namespaces=agents"] });
  onTestFinished(() => service.stop() as any);
  await eventually(async () => expect((await api.dryRun(provider("through-an-agent"))).message).toBe(""));
});

test("--client-ca answers the API server, wherever it calls from, and nobody else", async () => {
  await podAt(["127.0.0.1"], "pay");
  const service = await startService({ kubeconfig, webhooksPort, args: [`--client-ca=${clientCa}`] });
  onTestFinished(() => service.stop() as any);
  await eventually(async () => expect((await api.dryRun(provider("with-a-certificate"))).message).toBe(""));
  const stranger = await clientCertificate(await issueCa("other", Date.now()));
  for (const tls of [{}, stranger]) {
    expect(await callFrom("127.0.0.8", service, undefined, tls)).toMatchObject({
      status: 403,
      text: expect.stringContaining("no certificate from --client-ca"),
    });
  }
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "gatehouse-certificates", namespace: home } };
  const leaf = async () => (await api.get(secret)).body.data["tls.crt"];
  const before = await leaf();
  await api.patch(secret, { metadata: { annotations: { "kube-gatehouse/rotate": "leaf" } } });
  await eventually(async () => expect(await leaf()).not.toBe(before));
  await plane.restart();
  await eventually(async () => expect((await api.dryRun(provider("after-a-renewal"))).message).toBe(""));
});

test("--client-ca must hold certificates", async () => {
  const args = ["serve", "--health-port=0", "--metrics-port=0", `--client-ca=${write("empty.crt", "")}`];
  const service = spawnService(args, { KUBECONFIG: kubeconfig });
  expect(await service.exited).toBe(1);
  expect(service.stderr.join()).toContain("--client-ca must name a file of PEM certificates");
});

test("* and --client-ca need no right to list Pods, and without that right a replica warns and answers", async () => {
  const without = rbacOf("--trusted-namespaces=*");
  expect([rbacOf(), without, rbacOf("--client-ca=ca.crt")].map((rbac) => rbac.includes("- pods"))).toEqual([
    true,
    false,
    false,
  ]);
  await podAt(["127.0.0.7"], "pay");
  const service = await startService({ kubeconfig: await kubeconfigUnder(plane, without) });
  onTestFinished(() => service.stop() as any);
  expect((await callFrom("127.0.0.7", service)).status).toBe(200);
  expect(service.logs).toContainEqual(expect.objectContaining({ missing: ["list pods"] }));
});
