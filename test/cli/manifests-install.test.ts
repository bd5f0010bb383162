import { Command } from "commander";
import { defineController, kinds } from "kube-gatehouse";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { addRuleFlags, addServeFlags, optionsOf } from "../../cli/flags.ts";
import { serveArguments } from "../../cli/manifests.ts";
import { spellOutSwitches } from "../../cli/switches.ts";
import { gatehouse } from "../support/built-operator.ts";
import { containerOf, lacksHelm, objectsIn, ofKind, render } from "../support/chart.ts";
import { runInProcess } from "./run-command.ts";
import fc from "fast-check";

const controllers = [defineController(kinds.Service, { name: "service", reconcile() {} })];
const flags = { greeting: { description: "", default: "hello" }, loud: { description: "", default: true } };
const controllerOnly = { name: "greeter", controllers, flags };

async function install(operator: any, ...args: string[]) {
  const { code, stdout, stderr } = await runInProcess(operator, ["manifests", "install", "-i", "a/b:1", ...args]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return objectsIn(stdout);
}

const kindsOf = (objects: any[]) => [...new Set(objects.map(({ kind }) => kind))];

test.skipIf(lacksHelm)("the Service, budget and Deployment are the chart's, but for the release's label", async () => {
  const ofChart = await render();
  const { image, args } = containerOf(ofChart);
  const printed = await install(gatehouse, `--image=${image}`, ...args.slice(1));
  // Arguments are compared by their effect below. The chart's pull policy is Kubernetes' default for a tagged image.
  const ignored = ["app.kubernetes.io/instance", "args", "imagePullPolicy"];
  const comparable = ({ metadata: { name, namespace }, spec }: any) =>
    JSON.parse(JSON.stringify({ name, namespace, spec }), (key, value) => {
      if (key === "ports") return value.toSorted((a: any, b: any) => a.name.localeCompare(b.name));
      return ignored.includes(key) ? undefined : value;
    });
  for (const kind of ["Service", "PodDisruptionBudget", "Deployment"]) {
    expect(comparable(ofKind(printed, kind))).toEqual(comparable(ofKind(ofChart, kind)));
  }
  expect(parsed(gatehouse, containerOf(printed).args)).toEqual(parsed(gatehouse, args));
});

test("it begins with what manifests rbac prints", async () => {
  const rbac = objectsIn((await runInProcess(gatehouse, ["manifests", "rbac", "--namespace=a"])).stdout);
  const objects = await install(gatehouse, "--namespace=a");
  expect(objects.slice(0, rbac.length)).toEqual(rbac);
  expect(kindsOf(objects.slice(rbac.length))).toEqual(["Service", "PodDisruptionBudget", "Deployment"]);
});

test("what serve is told not to register is printed too", async () => {
  const printed = kindsOf(await install(gatehouse, "--register-crds=false", "--enable-webhooks-registration=false"));
  expect([printed[0], ...printed.slice(-2)]).toEqual([
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
  ]);
});

test("an operator with no webhooks has no port for them, and no Service if it has no metrics either", async () => {
  expect(ofKind(await install(controllerOnly), "Service").spec.ports).toMatchObject([{ name: "metrics" }]);
  const objects = await install(controllerOnly, "--metrics-port=0");
  expect([ofKind(objects, "Service"), containerOf(objects).ports]).toEqual([
    undefined,
    [{ name: "health", containerPort: 9091 }],
  ]);
});

test("without leader election, two Pods never run at once", async () => {
  const { spec } = ofKind(await install(controllerOnly, "--leader-elect=false"), "Deployment");
  expect([spec.replicas, spec.strategy]).toEqual([1, { type: "Recreate" }]);
});

test("a flag's text reaches the program as text, past YAML and the kubelet's variables", async () => {
  const { args } = containerOf(await install(controllerOnly, "--greeting", "a: b\n# $(HOME) $$", "--no-loud"));
  expect(args).toEqual(["serve", "--namespace=default", "--greeting=a: b\n# $$(HOME) $$$$", "--loud=false"]);
});

test("a flag that comes from the environment is named, and its value is not printed", async () => {
  const token = { description: "", default: "", env: "ACME_TOKEN" };
  const operator = { ...controllerOnly, flags: { token, loud: { description: "", default: false, env: "ACME_LOUD" } } };
  vi.stubEnv("ACME_TOKEN", "hunter2").stubEnv("ACME_LOUD", "true");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { stdout, stderr } = await runInProcess(operator, ["manifests", "install", "-i", "a/b:1"]);
  expect(containerOf(objectsIn(stdout)).args).toEqual(["serve", "--namespace=default"]);
  expect(stdout + stderr).not.toContain("hunter2");
  expect(stderr).toContain("ACME_TOKEN is not printed: set it on the container, or give --token");
  expect(containerOf(await install(operator, "--token=typed", "--loud")).args).toContain("--token=typed");
});

test("an operator's own --image and --namespace stay its own", async () => {
  const own = { image: { description: "", default: "" }, namespace: { description: "", default: "" } };
  const operator = { name: "greeter", defaultNamespace: "home", controllers, flags: own };
  expect(containerOf(await install(operator, "--image=operand", "--namespace=watched"))).toMatchObject({
    image: "a/b:1",
    args: ["serve", "--image=operand", "--namespace=watched"],
    env: [{ name: "KUBE_NAMESPACE", value: "home" }],
  });
});

test.each([
  [[], 2, "install needs --image"],
  [["--image="], 2, "Use an image's name"],
  [["--image=a b"], 2, "Use an image's name"],
  [["--image=a", "--health-port=0"], 1, "probes need a port"],
  [["--image=a", "--bind-address=127.0.0.1"], 1, "leave out --bind-address"],
  [["--image=a", "--tls-dir=/tls"], 1, "mounts no certificate files"],
  [["--image=a", "--health-port=9090"], 1, "must differ"],
  [["--image=a", "--service-port=9090"], 1, "the Service has both"],
])("with %j, it prints nothing and says why", async (args, code, message) => {
  expect(await runInProcess(gatehouse, ["manifests", "install", ...args])).toEqual({
    code,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

function serveCommand(operator: any) {
  const program = new Command().exitOverride();
  const serve = program.command("serve");
  addRuleFlags(serve, operator);
  addServeFlags(serve);
  return { program, serve };
}

function parsed(operator: any, args: readonly string[]) {
  const { program, serve } = serveCommand(operator);
  program.parse(spellOutSwitches(program, args), { from: "user" });
  return optionsOf(serve, operator);
}

describe("serve, given the Deployment's arguments, has the options that the manifests were made for", () => {
  // Every flag is given any of these that it accepts, so a new flag is covered with no change here.
  const texts = ["", "8443", "1m30s", "1.5ms", "a,b", "live", "debug", "https://a.example/b", "--x=y z"];
  const spellings = serveCommand(controllerOnly)
    .serve.options.filter(({ hidden }) => !hidden)
    .flatMap(({ long, required }) => (required ? texts : ["true", "false"]).map((text) => `${long}=${text}`))
    .filter((arg) => {
      const { program, serve } = serveCommand(controllerOnly);
      serve.configureOutput({ writeErr() {} });
      try {
        return program.parse(spellOutSwitches(program, ["serve", arg]), { from: "user" });
      } catch {
        return false;
      }
    });

  test("for any flags", () => {
    expect(spellings.length).toBeGreaterThan(50);
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...spellings), { maxLength: 12 }), (given) => {
        const options = parsed(controllerOnly, ["serve", "--namespace=a", ...given]);
        expect(parsed(controllerOnly, serveArguments(controllerOnly, options).args)).toEqual(options);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
