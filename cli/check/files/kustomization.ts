import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { shellPath } from "../../../runtime/base/text.ts";
import type { Reported } from "../report.ts";
import type { FoundFiles, Manifest } from "./manifests.ts";
import { kustomizationName } from "./read-files.ts";
import { startOf, textAt } from "./source.ts";

// Only kustomize knows what a Kustomization makes of its files. Without -k, they are judged as they are written.

/** A finding for each Kustomization. One that cannot be parsed is known by its file's name. */
export function unbuiltKustomizations(found: FoundFiles, command: string): Reported[] {
  const { files, manifests } = found;
  const typed = manifests.filter(({ value }) => textAt(value, "apiVersion").startsWith("kustomize.config.k8s.io/"));
  const all = new Set([...files.filter((file) => kustomizationName.test(file)), ...typed.map(({ file }) => file)]);
  return [...all].map((file) => {
    const build = `${command} check -k ${shellPath(dirname(file))}`;
    const message = `not checked: this Kustomization must be built. Give -k this folder or its overlay: ${build}`;
    return {
      rule: "file/template",
      severity: "unchecked",
      field: "",
      message,
      location: startOf(file),
      command: build,
    };
  });
}

/** Whether a Kustomization takes in a local file or folder that was not read, which may hold anything. */
export function takesUnreadFiles({ files, kustomizations }: FoundFiles): boolean {
  const read = new Set(files.flatMap((file) => [resolve(file), resolve(dirname(file))]));
  return pathsIn(kustomizations, "resources", "bases", "components").some(
    (path) => !read.has(path) && existsSync(path),
  );
}

/** Leaves out the patch files, which look like manifests but hold only a part of an object. */
export function withoutPatches({ manifests, kustomizations }: FoundFiles): Manifest[] {
  const patches = new Set(pathsIn(kustomizations, "patches", "patchesStrategicMerge"));
  for (const resource of pathsIn(kustomizations, "resources")) patches.delete(resource);
  return manifests.filter(({ file }) => !patches.has(resolve(file)));
}

function pathsIn(kustomizations: readonly Manifest[], ...fields: string[]): string[] {
  return kustomizations.flatMap(({ value, file }) => {
    const entries: unknown[] = fields.flatMap((field) => value[field] ?? []);
    return entries.map((entry) => resolve(dirname(file), typeof entry === "string" ? entry : textAt(entry, "path")));
  });
}
