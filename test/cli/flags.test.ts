import { Command } from "commander";
import { afterEach, describe, expect, test, vi } from "vitest";
import type { Operator } from "kube-gatehouse";
import { addKubeconfigFlag, addRuleFlags, addServeFlags, optionsOf } from "../../cli/flags.ts";
import { spellOutSwitches } from "../../cli/switches.ts";
import { defaults } from "../../runtime/operator/options.ts";
import { runInProcess } from "./run-command.ts";

const operator: Operator = {
  name: "acme",
  version: "1.2.3",
  defaultNamespace: "acme-system",
  flags: {
    "dry-mode": { description: "", default: false, env: "ACME_DRY" },
    "keep-all": { description: "", default: true },
    "no-cache": { description: "", default: false },
    workers: { description: "", default: 2, env: "ACME_WORKERS" },
    region: { description: "", default: "north" },
  },
};

function parse(args: string[], env: Record<string, string> = {}) {
  for (const [name, value] of Object.entries({ KUBE_NAMESPACE: undefined, KUBECONFIG: undefined, ...env })) {
    vi.stubEnv(name, value);
  }
  const program = new Command().exitOverride();
  const serve = program.command("serve");
  addRuleFlags(serve, operator);
  addKubeconfigFlag(serve);
  addServeFlags(serve);
  program.parse(spellOutSwitches(program, ["serve", ...args]), { from: "user" });
  return optionsOf(serve, operator);
}

afterEach(() => vi.unstubAllEnvs());

describe("flags", () => {
  test("default to what start() uses", () => {
    const flags = { "dry-mode": false, "keep-all": true, "no-cache": false, workers: 2, region: "north" };
    expect(parse([])).toMatchObject({ ...defaults, namespace: "acme-system", flags });
  });

  test.each<[string, object, Record<string, string>?]>([
    ["--dry-mode", { flags: { "dry-mode": true } }],
    ["--dry-mode=true", { flags: { "dry-mode": true } }],
    ["--dry-mode --dry-mode=false", { flags: { "dry-mode": false } }],
    ["--keep-all=false", { flags: { "keep-all": false } }],
    ["--keep-all=0 --keep-all=T", { flags: { "keep-all": true } }],
    ["--no-cache", { flags: { "no-cache": true } }],
    ["--no-cache=true --no-cache=false", { flags: { "no-cache": false } }],
    ["--workers -3 --region=a=b", { flags: { workers: -3, region: "a=b" } }],
    ["--region --keep-all=false", { flags: { region: "--keep-all=false", "keep-all": true } }],
    ["--leader-elect=false --register-crds=False", { leaderElect: false, registerCrds: false }],
    ["--resync-period 1h30m --shutdown-delay=0", { resyncPeriodMs: 5_400_000, shutdownDelayMs: 0 }],
    ["--metrics-port 0 --webhooks-port=8443", { metricsPort: 0, webhooksPort: 8443 }],
    ["--controllers=", { controllers: [] }],
    ["--controllers a,b", { controllers: ["a", "b"] }],
    ["--verbose", { logLevel: "debug" }],
    ["--verbose=false --log-level warn", { logLevel: "warn" }],
    ["", { namespace: "team", kubeconfig: "/a" }, { KUBE_NAMESPACE: "team", KUBECONFIG: "/a" }],
    ["", { namespace: "acme-system" }, { KUBE_NAMESPACE: "" }],
    ["--namespace own", { namespace: "own" }, { KUBE_NAMESPACE: "team" }],
    ["", { flags: { "dry-mode": true, workers: 5 } }, { ACME_DRY: "1", ACME_WORKERS: "5" }],
    ["", { flags: { "dry-mode": false } }, { ACME_DRY: "" }],
    ["--dry-mode=f --workers 7", { flags: { "dry-mode": false, workers: 7 } }, { ACME_DRY: "1", ACME_WORKERS: "5" }],
  ])("%j gives %j", (args, options, env) => expect(parse(args.split(" ").filter(Boolean), env)).toMatchObject(options));
});

describe("a usage error is one line and exit code 2", () => {
  test.each([
    ["serv", `unknown command 'serv' (Did you mean serve?) (see "acme --help")`],
    ["--bogus", `unknown option '--bogus' (see "acme --help")`],
    ["serve --namespce a", `unknown option '--namespce' (Did you mean --namespace?) (see "acme serve --help")`],
    ["serve --dry-mode=maybe", "option '--dry-mode' takes true or false, not 'maybe'"],
    ["serve --dry-mode false", "too many arguments"],
    ["serve --webhooks-port 0", "Use a whole number from 1 to 65535."],
    ["serve --resync-period 5", "Use a duration such as 90s or 1h30m."],
    ["serve --workers many", "Use a whole number."],
    ["serve --lookups stale", "Allowed choices are cached, live."],
    ["serve --namespace", "argument missing"],
    ["manifests", "missing required argument 'what'"],
    ["check", "missing required argument 'paths'"],
    ["check a --output xml", "Allowed choices are text, json, sarif, github."],
    ["check a --diff -o sarif", "use --diff with text or json"],
    ["check a --namespace Not_One", "is not a namespace name"],
    ["audit extra", "too many arguments"],
    ["audit --kubeconfig /no/such/file", "cannot read the kubeconfig /no/such/file"],
    ["serve --\x1b[2J\nx", "'--\\u001b[2J\\nx'"],
  ])("%j", async (args, message) => {
    const { code, stdout, stderr } = await runInProcess(operator, args.split(" "));
    expect(stderr).toMatch(/^acme: .*\n$/);
    expect(stderr).toContain(message);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  });

  test("for a switch's variable that is neither true nor false", async () => {
    vi.stubEnv("ACME_DRY", "yes");
    expect(await runInProcess(operator, ["manifests", "crds"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^acme: ACME_DRY takes true or false, not 'yes'.*\n$/),
    });
    expect((await runInProcess(operator, ["manifests", "crds", "--dry-mode"])).code).toBe(0);
  });
});

test("--help lists the commands, and --version the version", async () => {
  const { code, stdout } = await runInProcess(operator, ["--help"]);
  expect(code).toBe(0);
  for (const name of ["serve", "dev", "check", "audit", "manifests"])
    expect(stdout).toMatch(new RegExp(`^  ${name} `, "m"));
  expect(await runInProcess(operator, ["--version"])).toEqual({ code: 0, stdout: "1.2.3\n", stderr: "" });
});
