import { lstat, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { nameList, printable, shellPath } from "../../runtime/base/text.ts";
import { print } from "../terminal.ts";
import { packOwnPackage, readOwnManifest, tarballName, type OwnManifest } from "./own-package.ts";

/** A folder of `templates/`. A project is that folder laid over `templates/shared/`. */
type Template = "operator" | "extend";

/** What the templates call the project. It is a valid name, so that they compile and run as they are. */
const placeholder = "acme-backups";
const longestName = 40;

/** Writes a project into `folder`. If any of its files is already there, it writes nothing. */
export async function init(root: string, folder: string, template: Template): Promise<void> {
  if (!folder) throw new Error('name the folder to write to, or "." for this one');
  const own = await readOwnManifest(root);
  const name = operatorNameFor(basename(resolve(folder)));
  const files = await projectFiles(join(root, "cli", "init", "templates"), template, name, own);
  const taken = await pathsInTheWay(folder, [...files.keys(), tarballPath(own)]);
  if (taken.length > 0) {
    throw new Error(`${folder} already has ${nameList(taken)}, so nothing was written: choose another folder`);
  }
  files.set(tarballPath(own), await packOwnPackage(root, own));
  for (const [path, content] of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content, { flag: "wx" });
  }
  const enter = resolve(folder) === resolve(".") ? [] : [`cd ${printable(shellPath(folder))}`];
  await print(`Wrote ${name}. To run it:\n\n${[...enter, "npm install", "npm start"].join("\n")}\n`);
}

async function pathsInTheWay(folder: string, paths: readonly string[]): Promise<string[]> {
  const taken = new Set<string>();
  for (const path of paths) {
    // Unlike stat, lstat also finds a link whose target is missing.
    await lstat(join(folder, path)).then(
      () => taken.add(path),
      (cause: NodeJS.ErrnoException) => {
        if (cause.code === "ENOENT") return;
        if (cause.code !== "ENOTDIR") throw cause;
        throw new Error(`a file is in the way of ${dirname(join(folder, path))}, so nothing was written`, { cause });
      },
    );
  }
  return [...taken].sort();
}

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

function tarballPath(own: OwnManifest): string {
  return `vendor/${tarballName(own)}`;
}

/** Every file of a new project but the tarball, by its path in the project. */
async function projectFiles(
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
