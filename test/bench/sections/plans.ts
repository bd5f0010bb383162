import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { findOnPath } from "../../../runtime/testing/binaries.ts";
import { home, provider, secret } from "../../support/objects.ts";
import { bystanderTable, repeating } from "../bystander.ts";
import { median } from "../load.ts";
import { benchPlan, benchPlanGuardrail, benchPlanRego } from "../plans.ts";
import { timed } from "../rig.ts";
import { fixed, type Report, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy, times } from "../workloads.ts";

/** `check --plan` beside conftest, and large plans beside a bystander. */
export const plans: Section = async (rig, report) => {
  offline(report);
  const bystander = await rig.addTenant("bystander");
  const service = await rig.startService({ flags: ["--enable-auto-approval"] });
  await rig.api.given(benchPolicy(0), benchPlanGuardrail());
  const measureLoad = await bystanderTable(report, bystander, 512)(service);

  /** Gives the function that asks to apply a plan. */
  async function applying(name: string, packed: Buffer) {
    const { uid } = (await rig.api.create(benchConfiguration(name, 1, { enableAutoApproval: true }))).body.metadata;
    await rig.api.given({ ...secret(`tfplan-json-${uid}`), data: { "plan.json": packed.toString("base64") } });
    const short = {
      configuration: name,
      "configuration-uid": uid,
      namespace: "default",
      stage: "apply",
      "plan-id": "2026-01-01T00-00-00Z",
    };
    const labels = Object.fromEntries(
      Object.entries(short).map(([key, value]) => [`terraform.appvia.io/${key}`, value]),
    );
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "a", image: "a" }] } };
    const job = {
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name, namespace: home, labels },
      spec: { template },
    };
    return () => rig.api.dryRun(job).then(({ status, message }) => ({ status, text: message.slice(0, 1000) }));
  }

  const large = benchPlan(10_500);
  const applyLarge = await applying("large", gzipSync(large, { level: 9 }));
  const name = `Plans of ${fixed(large.length / 2 ** 20)} MiB that are refused, two at a time`;
  await measureLoad(name, repeating(applyLarge, /^422 .*too large/, { callers: 2 }));

  const applyBomb = await applying("bomb", Buffer.concat(Array(60).fill(gzipSync(Buffer.alloc(10e6, " ")))));
  await measureLoad(
    "Plans that unpack to 600 MB, four at a time",
    repeating(applyBomb, /^422 .*over 32 MiB/, { callers: 4 }),
  );
  report.atMost("Seconds to refuse a plan that unpacks to 600 MB", 1, (await timed(applyBomb)) / 1000);
};

function offline(report: Report) {
  const folder = mkdtempSync(join(tmpdir(), "gatehouse-bench-"));
  const write = (name: string, text: string) => (writeFileSync(join(folder, name), text), join(folder, name));
  const given = write(
    "given.json",
    JSON.stringify({ apiVersion: "v1", kind: "List", items: [provider("aws"), benchPlanGuardrail()] }),
  );
  const [object, rego] = [
    write("db.json", JSON.stringify(benchConfiguration("db", 1))),
    write("main.rego", benchPlanRego),
  ];
  const [small, large] = [500, 5000].map((changes) => write(`${changes}.json`, benchPlan(changes))) as [string, string];
  const ours = (plan: string) => [
    process.execPath,
    "dist/main.js",
    "check",
    object,
    "--complete",
    "--plan",
    plan,
    "--given",
    given,
  ];
  const conftest = findOnPath("conftest");
  const commands = [ours(small), ours(large), ...(conftest ? [[conftest, "test", "--policy", rego, large]] : [])];
  function seconds([program, ...args]: string[], at: number) {
    const began = performance.now();
    const { stdout, stderr } = spawnSync(program!, args, { encoding: "utf8" });
    if (stdout.match(/it is too large/g)?.length !== (at === 0 ? 20 : 100)) throw new Error(stdout + stderr);
    return (performance.now() - began) / 1000;
  }
  const runs = times(5, () => commands.map(seconds));
  rmSync(folder, { recursive: true });
  const [few, many, peer = NaN] = commands.map((_, at) => median(runs.map((run) => run[at]!))) as [
    number,
    number,
    number?,
  ];
  report.table(
    "20 rules, seconds",
    "500 changes",
    "5,000 changes",
    "conftest, 5,000",
  )("`check --plan`", ...[few, many, peer].map((time) => fixed(time, 2)));
  report.atMost("`check --plan` on 5,000 changes, against 500", 10, many / few);
  if (conftest) report.atMost("`check --plan` on 5,000 changes, against conftest", 1, many / peer);
}
