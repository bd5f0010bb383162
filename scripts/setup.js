// Installs and builds whatever is missing or out of date, so that a fresh clone needs no other step.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";

process.chdir(join(import.meta.dirname, ".."));

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file));

// What the command prints is shown only if it fails.
function run(what, command, ...args) {
  console.error(what);
  const options = { stdio: ["ignore", "pipe", "pipe"], encoding: "utf8", maxBuffer: Infinity };
  const { status, error, stdout, stderr } = spawnSync(command, args, options);
  if (status === 0) return;
  writeSync(2, error ? `${error.message}\n` : stdout + stderr);
  process.exit(status ?? 1);
}

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  run("Installing dependencies", "npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
}

const sources = ["apis", "certs", "cli", "controllers", "handlers", "runtime", "server"].flatMap(filesIn);
const inputs = [
  ...sources,
  "index.ts",
  "gatehouse.ts",
  "terraform.ts",
  "main.ts",
  "package.json",
  "package-lock.json",
  "scripts/build.js",
  "scripts/notices.js",
];
if (inputs.some((path) => modified(path) > modified("dist/.built")))
  run("Building", process.execPath, "scripts/build.js");
