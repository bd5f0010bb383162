// Gathers the licences of the packages in the bundle.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

// These packages publish files that already hold a copy of other packages, which the bundler therefore never sees.
const inlinedIn = new Map([["jsonpath-plus", ["jsep", "@jsep-plugin/assignment", "@jsep-plugin/regex"]]]);

/** The notices for the packages that the input files belong to. Throws if one of them has no licence text. */
export function noticesFor(inputs) {
  const bundled = inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
  const inlined = bundled.flatMap((folder) => {
    const [, modules, name] = /^(.*node_modules)\/(.+)$/.exec(folder);
    return (inlinedIn.get(name) ?? []).map((other) => `${modules}/${other}`);
  });
  const folders = [...new Set([...bundled, ...inlined])].sort((a, b) => a.localeCompare(b));
  return folders.map(noticeOf).join(`\n${"-".repeat(80)}\n`);
}

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const named = (pattern) => readdirSync(folder).flatMap((file) => (pattern.test(file) ? [join(folder, file)] : []));
  const licenses = named(/^(licen[cs]e|copying)/i);
  const supplied = `licenses/${name.replace("/", "+")}.txt`;
  if (licenses.length === 0) licenses.push(join(import.meta.dirname, supplied));
  if (!existsSync(licenses[0])) {
    throw new Error(`${name} ${version} is bundled and has no licence file: put its text in scripts/${supplied}`);
  }
  const texts = [...licenses, ...named(/^(notice|copyright)/i)].map((file) => readFileSync(file, "utf8"));
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}
