// npm run bench: see docs/performance.md for the method and the options.
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { provider, secret } from "../support/objects.ts";
import { startRig } from "./rig.ts";
import { sections } from "./sections.ts";

const { values } = parseArgs({
  options: {
    only: { type: "string", default: Object.keys(sections).join() },
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "3" },
    peer: { type: "string" },
    "peer-command": { type: "string" },
    profile: { type: "boolean", default: false },
    plot: { type: "string", default: "docs/performance.svg" },
  },
});
if (values.peer && !/^https:\/\/(127(\.\d+){3}|localhost|\[::1\]):\d+$/.test(values.peer)) {
  throw new Error("--peer takes a loopback address, such as https://127.0.0.1:10250");
}
const settings = {
  rounds: Number(values.rounds),
  seconds: Number(values.seconds),
  nodeFlags: values.profile ? ["--cpu-prof"] : [],
  peer: values.peer ? { url: values.peer, command: values["peer-command"] } : undefined,
};

console.log(
  `Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}. Ratios to the floor are in brackets.`,
);
for (const name of values.only.split(",")) {
  const section = sections[name];
  if (!section) throw new Error(`--only takes ${Object.keys(sections).join(", ")}`);
  const rig = await startRig();
  try {
    const first = await rig.startService();
    await rig.serviceReady();
    await rig.api.given(secret("keys"), provider("aws"));
    await first.stop();
    const { table, svg } = await section(rig, settings);
    table.splice(
      1,
      0,
      table[0]!.map(() => "---"),
    );
    console.log(`\n${table.map((row) => `| ${row.join(" | ")} |`).join("\n")}`);
    if (svg) writeFileSync(values.plot, svg);
  } finally {
    await rig.stop();
  }
}
