import { existsSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import type { Reported } from "../report.ts";
import type { Guarded } from "./guarded.ts";
import { buildCommand } from "./kustomization.ts";
import { includedPaths } from "./kustomize-tree.ts";
import { manifestsIn, type FoundFiles } from "./manifests.ts";
import { readFiles, type ReadOptions } from "./read-files.ts";

/** A notice for each Kustomization that takes in objects of ours from files which the search did not reach. */
export async function unreadBases(
  found: FoundFiles,
  { isExcluded, readElsewhere = [] }: ReadOptions,
  guarded: Guarded,
  command: string,
): Promise<Reported[]> {
  const read = new Set(
    [...found.files, ...found.kustomizations.map(({ file }) => dirname(file))].map((path) => resolve(path)),
  );
  const isUnread = (path: string): boolean =>
    !read.has(path) &&
    existsSync(path) &&
    !readElsewhere.some((other) => `${path}${sep}`.startsWith(`${resolve(other)}${sep}`)) &&
    !isExcluded?.(relative(".", path), ".");
  const contents = new Map<string, FoundFiles>();

  async function holdsOurs(start: string): Promise<boolean> {
    // A Set's iterator also visits what is added meanwhile, and visits it once.
    const paths = new Set([start]);
    for (const path of paths) {
      if (!isUnread(path)) continue;
      const base = contents.get(path) ?? (await manifestsIn(readFiles([path], { readElsewhere }), guarded));
      contents.set(path, base);
      if (base.manifests.some(({ file, value }) => !read.has(resolve(file)) && guarded.kindOf(value))) return true;
      for (const next of base.kustomizations.flatMap(includedPaths)) paths.add(next);
    }
    return false;
  }

  const notices: Reported[] = [];
  for (const kustomization of found.kustomizations) {
    for (const path of includedPaths(kustomization)) {
      if (!(await holdsOurs(path))) continue;
      const base = relative(dirname(kustomization.file), path);
      const message = `not checked: ${base} is not among the files, and holds objects that ${command} checks. Build it: ${buildCommand(kustomization.file, command)}`;
      notices.push({
        rule: "file/template",
        severity: "unchecked",
        field: "",
        message,
        location: kustomization.locate("resources"),
      });
      break;
    }
  }
  return notices;
}
