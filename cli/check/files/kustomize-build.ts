import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../runtime/base/text.ts";
import type { GuardedKinds } from "./guarded.ts";
import { manifestsIn, type Manifests } from "./manifests.ts";
import { SourceFile, startOf } from "./source.ts";
import { limits, mebibytes } from "./unreadable.ts";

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
