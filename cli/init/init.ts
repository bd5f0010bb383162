import { lstat, mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { nameList, printable, shellPath } from "../../runtime/base/text.ts";
import { print } from "../terminal.ts";
import { packOwnPackage, readOwnManifest } from "./own-package.ts";
import { operatorNameFor, projectFiles, tarballPath, type Template } from "./project.ts";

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
