// How the time of `gatehouse check` grows with the number of manifests. Fails if ten times as many take over 12 times as long,
// or if 1,000 cases of `gatehouse test` take over 10 times as long as 100.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { times } from "./workloads.ts";

const sizes = [100, 1000, 10_000];
const rounds = 5;
const maxRatio = 12;

const manifest = (kind: string, metadata: object, spec: object) => {
  return { apiVersion: "terraform.appvia.io/v1alpha1", kind, metadata, spec };
};

/** Of each hundred: a Namespace, 4 Revisions, 20 CloudResources and 75 Configurations, of which 5 are refused. */
function team(number: number) {
  const namespace = `team-${number}`;
  const module = (group: number | string) => `https://git.example.com/group-${group}/modules.git?ref=v1`;
  const inputs = [{ key: "size", description: "How large it is", type: "number", required: true }];
  return [
    ...times(20, (n) =>
      manifest(
        "CloudResource",
        { namespace, name: `order-${n}` },
        { plan: { name: namespace }, variables: { size: n } },
      ),
    ),
    ...times(4, (n) => {
      const plan = { name: namespace, revision: `1.${n}.0`, description: "A queue" };
      return manifest(
        "Revision",
        { name: `${namespace}-${n}` },
        { plan, configuration: { module: module(0) }, inputs },
      );
    }),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels: { tier: "gold" } } },
    ...times(75, (n) => {
      const spec = { module: module(n < 5 ? "unknown" : n % 10), variables: { size: n, tags: { team: namespace } } };
      return manifest("Configuration", { namespace, name: `stack-${n}`, labels: { app: `app-${n}` } }, spec);
    }),
  ];
}

/** A default Provider and ten Policies take the place of the last Configurations. */
function corpus(size: number) {
  const selector = { namespace: { matchLabels: { tier: "gold" } } };
  const annotations = { "terranetes.appvia.io/default-provider": "true" };
  const platform = [
    manifest(
      "Provider",
      { name: "aws", annotations },
      { provider: "aws", source: "injected", serviceAccount: "runner", selector },
    ),
    ...times(10, (n) => {
      const modules = { selector, allowed: [`^https://git\\.example\\.com/group-${n}/`] };
      return manifest(
        "Policy",
        { name: `group-${n}` },
        { constraints: { modules }, defaults: [{ selector, variables: { [`v${n}`]: n } }] },
      );
    }),
  ];
  return [
    ...times(size / 100, team)
      .flat()
      .slice(0, -platform.length),
    ...platform,
  ].map((object) => stringify(object));
}

function seconds(path: string, size: number) {
  const began = performance.now();
  const args = ["dist/main.js", "check", "--complete", "--output", "json", path];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", maxBuffer: 2 ** 28 });
  const elapsed = (performance.now() - began) / 1000;
  const denials = status === 1 && JSON.parse(stdout).findings.filter(({ severity }: any) => severity === "deny").length;
  if (denials !== size / 20) throw new Error(`expected ${size / 20} denials in ${path}, and got ${denials}: ${stderr}`);
  return elapsed;
}

/** A Test whose cases are updates, half of them refused, beside the platform of 100 manifests. */
function testSeconds(folder: string, size: number) {
  const own = (kind: string, spec: object) =>
    stringify({ apiVersion: "kube-gatehouse.io/v1alpha1", kind, metadata: { name: "db" }, spec });
  const rules = [{ name: "size", expression: "terraform.variables.size % 2 == 0", message: "is odd" }];
  const stack = (size: number) => {
    const spec = { module: "https://git.example.com/group-1/db.git", variables: { size } };
    return manifest("Configuration", { namespace: "team-0", name: "db" }, spec);
  };
  const cases = times(size, (n) => {
    const expect = { denied: n % 2 ? ["guardrail/db/size"] : [] };
    return { name: `case ${n}`, object: stack(n), oldObject: stack(n + 2), expect };
  });
  writeFileSync(join(folder, "given.yaml"), [...corpus(100), own("Guardrail", { rules })].join("---\n"));
  writeFileSync(join(folder, "test.yaml"), own("Test", { given: ["given.yaml"], cases }));
  const began = performance.now();
  const { stdout, stderr } = spawnSync(process.execPath, ["dist/main.js", "test", join(folder, "test.yaml")]);
  if (String(stdout) !== `${size} passed, 0 failed.\n`) throw new Error(`${stdout.toString()}${stderr.toString()}`);
  return (performance.now() - began) / 1000;
}

const layouts: Record<string, (path: string, documents: string[]) => void> = {
  "one file": (path, documents) => writeFileSync(path, documents.join("---\n")),
  "a file each": (path, documents) => {
    mkdirSync(path);
    for (const [index, text] of documents.entries()) writeFileSync(join(path, `${index}.yaml`), text);
  },
};

const folder = mkdtempSync(join(tmpdir(), "gatehouse-bench-"));
try {
  const rows: Record<string, object> = {};
  for (const [layout, write] of Object.entries(layouts)) {
    const paths = sizes.map((size) => join(folder, `${layout} ${size}`));
    sizes.forEach((size, at) => write(paths[at]!, corpus(size)));
    const runs = times(rounds, () => sizes.map((size, at) => seconds(paths[at]!, size)));
    const median = (at: number) => runs.map((run) => run[at]!).sort((a, b) => a - b)[rounds >> 1]!;
    const [few, some, many] = [median(0), median(1), median(2)];
    // Start-up flatters the plain ratio, so the cost of one more manifest is shown too.
    const figures = {
      "100 (s)": few,
      "1,000 (s)": some,
      "10,000 (s)": many,
      ratio: many / some,
      "ms each, to 1,000": (some - few) / 0.9,
      "ms each, to 10,000": (many - some) / 9,
    };
    rows[layout] = Object.fromEntries(Object.entries(figures).map(([name, value]) => [name, Number(value.toFixed(2))]));
    if (figures.ratio > maxRatio) process.exitCode = 1;
  }
  console.log(
    `Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, load ${loadavg()[0]?.toFixed(1)}`,
  );
  console.table(rows);
  console.log(
    `Medians of ${rounds} interleaved runs. The ratio of 10,000 to 1,000 is ${process.exitCode ? "over" : "within"} ${maxRatio}.`,
  );
  const tests = times(rounds, () => [100, 1000].map((size) => testSeconds(folder, size)));
  const [few, many] = [0, 1].map((at) => tests.map((run) => run[at]!).sort((a, b) => a - b)[rounds >> 1]!);
  console.log(`test: 100 cases take ${few!.toFixed(2)} s, and 1,000 take ${many!.toFixed(2)} s.`);
  if (many! > 10 * few!) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
