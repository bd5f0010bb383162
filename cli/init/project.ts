import { readdir, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { tarballName, type OwnManifest } from "./own-package.ts";

/** A folder of `templates/`. A project is that folder laid over `templates/shared/`. */
export type Template = "operator" | "extend";

/** What the templates call the project. It is a valid name, so that they compile and run as they are. */
const placeholder = "acme-backups";
const longestName = 40;

/** A folder's name as an operator's. That also names a Service, so it must begin with a letter. */
export function operatorNameFor(folderName: string): string {
  const words =
    folderName
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const name = /^[a-z]/.test(words[0] ?? "") ? words.join("-") : ["operator", ...words].join("-");
  return name.slice(0, longestName).replace(/-$/, "");
}

export function tarballPath(own: OwnManifest): string {
  return `vendor/${tarballName(own)}`;
}

/** Every file of a new project but the tarball, by its path in the project. */
export async function projectFiles(
  templates: string,
  template: Template,
  name: string,
  own: OwnManifest,
): Promise<Map<string, string | Buffer>> {
  const files = new Map<string, string | Buffer>([["package.json", packageJson(name, own)]]);
  for (const folder of [join(templates, "shared"), join(templates, template)]) {
    for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile()) continue;
      const source = join(entry.parentPath, entry.name);
      // npm leaves a .gitignore out of a package, so the templates spell a leading dot as "dot-".
      const path = relative(folder, source).replace(/^dot-/, ".");
      files.set(path, (await readFile(source, "utf8")).replaceAll(placeholder, name));
    }
  }
  return files;
}

function packageJson(name: string, own: OwnManifest): string {
  const versions = { ...own.dependencies, ...own.devDependencies };
  const tools = ["@types/node", "esbuild", "typescript", "vitest"];
  const manifest = {
    name,
    private: true,
    type: "module",
    engines: own.engines,
    scripts: {
      start: "exec node scripts/start.js",
      test: "tsc && vitest run",
      build: "node scripts/build.js",
    },
    dependencies: { [own.name]: `file:${tarballPath(own)}` },
    devDependencies: Object.fromEntries(tools.map((tool) => [tool, versions[tool]])),
  };
  return `${JSON.stringify(manifest, undefined, 2)}\n`;
}
