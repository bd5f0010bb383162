import { dirname, resolve } from "node:path";
import { shellPath } from "../../../runtime/base/text.ts";
import type { Reported } from "../report.ts";
import type { FoundFiles, Manifest } from "./manifests.ts";
import { kustomizationName } from "./read-files.ts";
import { startOf, textAt } from "./source.ts";

// Only kustomize knows what a Kustomization makes of its files. Without -k, they are judged as they are written.

/** A finding for each Kustomization. One that cannot be parsed is known by its file's name. */
export function unbuiltKustomizations({ files, manifests }: FoundFiles, command: string): Reported[] {
  const typed = manifests.filter(({ value }) => textAt(value, "apiVersion").startsWith("kustomize.config.k8s.io/"));
  const all = new Set([...files.filter((file) => kustomizationName.test(file)), ...typed.map(({ file }) => file)]);
  return [...all].map((file) => {
    const build = `${command} check -k ${shellPath(dirname(file))}`;
    const message = `not checked: this Kustomization must be built. Give -k this folder or its overlay: ${build}`;
    return { rule: "file/template", severity: "unchecked", field: "", message, location: startOf(file) };
  });
}

/** Leaves out the patch files, which look like manifests but hold only a part of an object. */
export function withoutPatches({ manifests, kustomizations }: FoundFiles): Manifest[] {
  const pathsIn = (...fields: string[]): string[] =>
    kustomizations.flatMap(({ value, file }) => {
      const entries: unknown[] = fields.flatMap((field) => value[field]);
      return entries.map((entry) => resolve(dirname(file), typeof entry === "string" ? entry : textAt(entry, "path")));
    });
  const patches = new Set(pathsIn("patches", "patchesStrategicMerge"));
  for (const resource of pathsIn("resources")) patches.delete(resource);
  return manifests.filter(({ file }) => !patches.has(resolve(file)));
}
