import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf, shellPath } from "../../../runtime/base/text.ts";
import type { Reported } from "../report.ts";
import type { GuardedKinds } from "./guarded.ts";
import { manifestsIn, type FoundFiles, type Manifest, type Manifests } from "./manifests.ts";
import { kustomizationName } from "./read-files.ts";
import { SourceFile, startOf, textAt } from "./source.ts";
import { limits, mebibytes } from "./unreadable.ts";
import { unbuilt } from "./unrendered.ts";

// Only kustomize knows what a Kustomization makes of its files. Without -k, they are judged as they are written.

/** A finding for each Kustomization. One that cannot be parsed is known by its file's name. */
export function unbuiltKustomizations(found: FoundFiles, command: string): Reported[] {
  const { files, manifests } = found;
  const typed = manifests.filter(({ value }) => textAt(value, "apiVersion").startsWith("kustomize.config.k8s.io/"));
  const all = new Set([...files.filter((file) => kustomizationName.test(file)), ...typed.map(({ file }) => file)]);
  const advice = "this Kustomization must be built. Give -k this folder or its overlay";
  return [...all].map((file) => unbuilt(file, advice, `${command} check -k ${shellPath(dirname(file))}`));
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

const fileNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const builders = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

/** Builds a Kustomization with the user's own program. The result has no file, so findings point at the Kustomization. */
export async function buildKustomization(folder: string, guarded: GuardedKinds): Promise<Manifests> {
  const file = fileNames.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (!file) throw new Error(`cannot build ${folder}: it is not a folder with a kustomization.yaml`);
  const output = await manifestsIn([new SourceFile(file, await build(folder))], guarded);
  if (output.manifests.length + output.faults.length === 0) throw new Error(`${folder} builds no manifest`);
  return {
    files: [file],
    manifests: output.manifests.map((manifest) => ({ ...manifest, locate: () => startOf(file) })),
    faults: output.faults.map((fault) => ({ ...fault, location: startOf(file) })),
  };
}

async function build(folder: string): Promise<string> {
  for (const [program, verb] of builders) {
    try {
      // An absolute path cannot be taken for a flag or for a repository to download.
      return (await promisify(execFile)(program, [verb, resolve(folder)], { maxBuffer: limits.fileBytes })).stdout;
    } catch (cause) {
      const { code, stderr } = cause as { code?: unknown; stderr?: string };
      if (code === "ENOENT") continue;
      const isTooLarge = code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER";
      const reason = isTooLarge ? `it is larger than ${mebibytes(limits.fileBytes)}` : stderr?.trim();
      throw new Error(`${program} cannot build ${folder}: ${reason || messageOf(cause)}`, { cause });
    }
  }
  throw new Error(`cannot build ${folder}: neither kustomize nor kubectl is on the PATH`);
}
