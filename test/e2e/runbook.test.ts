import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import { eventually } from "../support/eventually.ts";
import { codeBlockIn, sectionOf } from "../support/markdown.ts";
import { allowing, configuration, home as terraformNamespace, provider, secret } from "../support/objects.ts";
import { kubeconfigUnder } from "../support/service-account.ts";
import { metricValue, startService, type Service } from "../support/service-process.ts";
import { kubectl, stored } from "../support/workload.ts";

// Each command is taken from the page and run in a shell, against the built service under its generated RBAC.

const commands = [
  ...readFileSync("docs/runbook.md", "utf8").matchAll(/^```sh\n([^]+?)^```|`((?:kubectl|gatehouse) [^`]+)`/gm),
].map(([, block, inline]) => (block ?? inline)!);
const unused = new Set(commands);

/** The page's one command that contains this text. */
function commandWith(text: string) {
  const found = [...new Set(commands.filter((command) => command.includes(text)))];
  expect(found, `the runbook's commands with "${text}"`).toHaveLength(1);
  unused.delete(found[0]!);
  return found[0]!;
}

const home = "gatehouse-system";
const namespaces = [`--namespace=${home}`, `--terraform-namespace=${terraformNamespace}`];

let plane: ControlPlane;
let api: Api;
let service: Service;

function shell(script: string) {
  const env = {
    PATH: [dirname(plane.binaries.kubectl), dirname(process.execPath), process.env["PATH"]].join(delimiter),
    KUBECONFIG: plane.kubeconfig,
    KUBECACHEDIR: join(dirname(plane.kubeconfig), "cache"),
  };
  const args = ["--norc", "-eo", "pipefail", "-c", `gatehouse() { dist/main.js "$@"; }\n${script}`];
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile("bash", args, { env }, (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr })),
  );
}

async function succeed(script: string) {
  const { code, stdout, stderr } = await shell(script);
  expect({ code, stderr }, script).toEqual({ code: 0, stderr: "" });
  return stdout;
}

const forbidden = configuration("forbidden", { module: "https://elsewhere.example.test/queue.git" });
const untilAnswer = (status: number) =>
  eventually(async () => {
    const answer = await api.dryRun(forbidden);
    expect(answer.status, answer.message).toBe(status);
    return answer;
  });

beforeAll(async () => {
  plane = await startControlPlane();
  api = apiOf(plane);
  for (const name of [home, terraformNamespace]) await kubectl(plane, `create namespace ${name}`);
  const kubeconfig = await kubeconfigUnder(
    plane,
    await succeed([commandWith("manifests rbac"), ...namespaces].join(" ")),
  );
  service = await startService({ kubeconfig, args: [...namespaces, "--ca-rotation-pause=2s"] });
  await api.given(secret("keys"), provider("aws"), allowing("fence", ["^https://git\\.example\\.test/"]));
  await untilAnswer(422);
});
afterAll(async () => {
  await service?.stop();
  await plane.stop();
});

test("a rule is relaxed with no restart, and a faulty edit is explained", async () => {
  await succeed(commandWith("create configmap"));
  expect((await untilAnswer(201)).warnings).toEqual([expect.stringContaining("[configuration/module-allowed]")]);

  const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "gatehouse-settings", namespace: home } };
  await api.patch(settings, { data: { rules: "configuration/module-alowed: warn" } });
  await eventually(async () =>
    expect(await succeed(commandWith("describe configmap"))).toMatch(
      /InvalidSettings.*there is no rule "configuration\/module-alowed"/,
    ),
  );

  await api.delete(settings);
  await untilAnswer(422);
});

test.each([
  { mode: "warn", rules: "configuration/module-allowed: warn\n", status: 201 },
  { mode: "warn", rules: "configuration/module-allowed: deny\n", status: 422 },
  { mode: "deny", rules: "configuration/module-allowed: off\n", status: 201 },
])("settings with mode $mode and $rules take effect", async ({ status, ...data }) => {
  const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "gatehouse-settings", namespace: home } };
  const timesApplied = () => service.logs.filter(({ msg }) => msg === "settings applied").length;
  const before = timesApplied();
  await api.given({ ...settings, data });
  await eventually(() => expect(timesApplied()).toBe(before + 1));
  expect((await api.dryRun(forbidden)).status).toBe(status);
  expect(metricValue(await service.metrics(), "gatehouse_settings_valid")).toBe(1);
  await api.delete(settings);
  await eventually(() => expect(timesApplied()).toBe(before + 2));
});

test("a forced rotation replaces the CA in three steps", async () => {
  const certificates = () => stored(plane, `-n ${home} secret/gatehouse-certificates`);
  const before = await certificates();
  await succeed(commandWith("annotate secret"));
  await eventually(
    () =>
      expect(service.logs.flatMap(({ step }) => step ?? [])).toEqual(["create", "add-ca", "switch-leaf", "drop-ca"]),
    60_000,
  );
  const { data, metadata } = await certificates();
  expect(Object.keys(data).sort()).toEqual(["ca.crt", "ca.key", "tls.crt", "tls.key"]);
  expect(data["ca.crt"]).not.toBe(before.data["ca.crt"]);
  expect(metadata.annotations?.["kube-gatehouse/rotate"]).toBeUndefined();
  await untilAnswer(422);
});

test("the commands for looking around find the Lease, and the manual's Deployment and its Pods", async () => {
  expect(await succeed(commandWith("get lease"))).toMatch(/^gatehouse-leader +\S+ +\d+/m);

  await kubectl(plane, "apply -f -", codeBlockIn(sectionOf("docs/install.md", "Without Helm"), "yaml"));
  const template = async () => (await stored(plane, `-n ${home} deployment/gatehouse`)).spec.template;
  const { metadata, spec } = await template();
  // The control plane has no nodes, so this Pod never runs and its log is empty. A selector that missed it would warn.
  await api.given({ apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "replica", namespace: home }, spec });
  expect(await succeed(commandWith("get pods"))).toContain("replica");
  expect(await succeed(commandWith("describe pods"))).toMatch(/^Name: +replica$/m);
  await succeed(`${commandWith("logs --previous")} -n ${home} replica`);

  await succeed(commandWith("rollout restart"));
  expect((await template()).metadata.annotations).toHaveProperty(["kubectl.kubernetes.io/restartedAt"]);
});

test("with no replica, doctor says so, writes are let through and refused again, and audit lists what got in", async () => {
  await service.stop();
  expect((await untilAnswer(500)).message).toContain("failed calling webhook");

  expect(await shell(commandWith("gatehouse doctor"))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^problem +webhooks: .*connection refused/m),
  });

  const loop = commandWith("failurePolicy");
  await succeed(loop);
  await untilAnswer(201);
  await api.given(forbidden);

  await succeed(loop.replace(/Fail|Ignore/g, (policy) => (policy === "Fail" ? "Ignore" : "Fail")));
  await untilAnswer(500);
  expect(await shell(commandWith("gatehouse audit"))).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/deny: Configuration default\/forbidden.*\[configuration\/module-allowed\]/),
  });
});

test("the tests above ran every command on the page", () => {
  expect([...unused]).toEqual([]);
});
