import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const entryPoints = {
  "kube-gatehouse": "dist/types/index.d.ts",
  "kube-gatehouse/terraform": "dist/types/terraform.d.ts",
  "kube-gatehouse/testing": "dist/types/runtime/testing/index.d.ts",
};

/**
 * The whole programs in the docs of the built package at `root`, by file name, and one more that imports each export
 * that those docs name.
 */
export function programsShownIn(root: string): Record<string, string> {
  const read = (path: string) => readFileSync(join(root, path), "utf8");
  const pages = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
  const programs: Record<string, string> = {};
  for (const page of pages) {
    for (const [, code = ""] of read(`docs/${page}`).matchAll(/^```ts\n(.*?)^```/gms)) {
      // A block with no import is a fragment. One with no name of its own is named after its page.
      const [, name = page.replace(/md$/, "ts")] = /^\/\/ ([\w.]+\.ts)\n/.exec(code) ?? [];
      if (/^import /m.test(code)) programs[name] = code;
    }
  }
  const manual = pages.map((page) => read(`docs/${page}`)).join("\n");
  const statements = Object.entries(entryPoints).map(([specifier, declarations]) => {
    const lists = read(declarations).match(/(?<=^export (?:type )?\{)[^}]+/gm)!;
    const names = lists
      .flatMap((list) => list.match(/\w+(?=\s*(?:,|$))/g)!)
      .filter((name) => manual.includes(`\`${name}`));
    return `export {\n  ${names.sort().join(",\n  ")},\n} from "${specifier}";\n`;
  });
  return { ...programs, "exports.ts": statements.join("") };
}
