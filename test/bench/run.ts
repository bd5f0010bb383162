// npm run bench: see test/bench/README.md for the method and the options.
import { availableParallelism, cpus, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { watchSteal } from "./load.ts";
import { startRig } from "./rig.ts";
import { fixed, Report, type Section, type Settings } from "./section.ts";
import { audit } from "./sections/audit.ts";
import { footprint } from "./sections/footprint.ts";
import { guardrails } from "./sections/guardrails.ts";
import { memory } from "./sections/memory.ts";
import { plans } from "./sections/plans.ts";
import { reconcile } from "./sections/reconcile.ts";
import { scale } from "./sections/scale.ts";
import { tenants } from "./sections/tenants.ts";
import { verdicts } from "./sections/verdicts.ts";

const sections: Record<string, Section> = {
  verdicts,
  footprint,
  reconcile,
  scale,
  tenants,
  guardrails,
  plans,
  memory,
  audit,
};

const { values } = parseArgs({
  options: {
    only: { type: "string", default: Object.keys(sections).join() },
    loads: { type: "string", default: "" },
    rounds: { type: "string", default: "9" },
    seconds: { type: "string", default: "1" },
    peer: { type: "string" },
    "peer-command": { type: "string" },
    baseline: { type: "string" },
    profile: { type: "boolean", default: false },
  },
});
if (values.peer && !/^https:\/\/(127(\.\d+){3}|localhost|\[::1\]):\d+$/.test(values.peer)) {
  throw new Error("--peer takes a loopback address, such as https://127.0.0.1:10250");
}
const names = values.only.split(",");
if (!names.every((name) => Object.hasOwn(sections, name))) {
  throw new Error(`--only takes ${Object.keys(sections).join(", ")}`);
}
for (const name of ["rounds", "seconds"] as const) {
  if (!/^[1-9]\d?$/.test(values[name])) throw new Error(`--${name} takes a whole number from 1 to 99`);
}
const settings: Settings = {
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  loads: new RegExp(values.loads, "i"),
  baseline: values.baseline,
  peer: values.peer ? { url: values.peer, command: values["peer-command"] } : undefined,
};

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, load ${fixed(loadavg()[0]!, 1)}`;
console.log(`Node ${process.version}, ${machine}. Ratios are in brackets.`);
const report = new Report();
for (const name of names) {
  console.log(`\n## ${name}`);
  const began = performance.now();
  const stolen = watchSteal();
  const rig = await startRig(values.profile ? ["--cpu-prof"] : []);
  try {
    await sections[name]!(rig, report, settings);
  } catch (error) {
    console.error(error);
    report.target(`The section ${name}`, "Runs to its end", "It failed", false);
  } finally {
    await rig.stop();
  }
  console.error(
    `${name} took ${fixed((performance.now() - began) / 1000)} s, with ${fixed(100 * stolen())}% CPU steal`,
  );
}
console.log("\n## Against the targets");
process.exitCode = report.printTargets() ? 0 : 1;
