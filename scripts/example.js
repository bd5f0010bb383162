// npm run example -- NAME serve …: compiles examples/NAME/main.ts against the built library, and runs it.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const examples = join(import.meta.dirname, "..", "examples");
const known = readdirSync(examples).filter((folder) => existsSync(join(examples, folder, "main.ts")));
const [name] = process.argv.splice(2, 1);
if (!known.includes(name)) {
  console.error(`usage: npm run example -- <${known.join("|")}> <serve|dev|manifests> [flags]`);
  process.exit(2);
}

const outfile = join(examples, ".build", `${name}.js`);
await build({
  entryPoints: [join(examples, name, "main.ts")],
  outfile,
  bundle: true,
  packages: "external",
  format: "esm",
  platform: "node",
  // Without the project's path aliases, kube-gatehouse resolves as it does for a user.
  tsconfigRaw: {},
});
// With --watch, dev watches and restarts the program that this argument names.
process.argv[1] = outfile;
await import(pathToFileURL(outfile).href);
