import { execFile } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { promisify } from "node:util";
import { ancestorsOf } from "../../../runtime/base/field-path.ts";
import { sameJson } from "../../../runtime/base/json.ts";
import { messageOf } from "../../../runtime/base/text.ts";
import { groupOf, type Guarded } from "./guarded.ts";
import { includedPaths, KustomizeTree, patchPaths, type Traced } from "./kustomize-tree.ts";
import { manifestsIn, type FoundFiles, type Manifest, type Manifests } from "./manifests.ts";
import { readFiles } from "./read-files.ts";
import { fieldIn, SourceFile, startOf, textAt, type Location } from "./source.ts";
import { limits, mebibytes } from "./unreadable.ts";

type Sources = Pick<FoundFiles, "kustomizations" | "manifests">;

const builders = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

/** Builds a Kustomization with the user's own program. The manifests point at the files that they came from. */
export async function built(folder: string, guarded: Guarded): Promise<Manifests> {
  const file = kustomizationIn(folder);
  if (!file) throw new Error(`cannot build ${folder}: it is not a folder with a kustomization.yaml`);
  const output = await manifestsIn([new SourceFile(file, await build(folder))], guarded);
  if (output.manifests.length + output.faults.length === 0) throw new Error(`${folder} builds no manifest`);

  const sources: Sources = { kustomizations: [], manifests: [] };
  const shown = (path: string): string => (isAbsolute(folder) ? path : relative(".", path));
  await readSources(resolve(folder), { sources, guarded, shown, seen: new Set() });
  const [root] = sources.kustomizations;
  const candidates = new Map<string, Traced[]>();
  for (const traced of root ? new KustomizeTree(sources, guarded).trace(root) : []) {
    const id = idOf(traced.manifest, traced.names.at(-1));
    candidates.set(id, [...(candidates.get(id) ?? []), traced]);
  }
  const manifests = output.manifests.map((manifest) => {
    const named = candidates.get(idOf(manifest)) ?? [];
    const namespace = textAt(manifest.value, "metadata.namespace");
    const source = named.length === 1 ? named[0] : named.find((traced) => traced.namespace === namespace);
    return { ...manifest, locate: (field: string) => (source && locateIn(source, manifest, field)) ?? startOf(file) };
  });
  const faults = output.faults.map((fault) => ({ ...fault, location: startOf(file) }));
  const files = [...sources.manifests.map((manifest) => manifest.file), file];
  return { files: [...new Set(files)], manifests, faults };
}

function kustomizationIn(folder: string): string | undefined {
  const names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
  return names.map((name) => join(folder, name)).find((path) => existsSync(path));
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

interface Reading {
  sources: Sources;
  guarded: Guarded;
  shown(path: string): string;
  seen: Set<string>;
}

/** Reads a Kustomization's files, and those of its bases. A path that is not there is a remote base. */
async function readSources(path: string, reading: Reading): Promise<void> {
  const { sources, guarded, seen } = reading;
  if (seen.has(path) || !existsSync(path)) return;
  seen.add(path);
  const file = statSync(path).isFile() ? path : kustomizationIn(path);
  if (!file) return;
  const { manifests, kustomizations } = await manifestsIn(readFiles([reading.shown(file)]), guarded);
  for (const manifest of manifests) sources.manifests.push(manifest);
  for (const kustomization of kustomizations) {
    sources.kustomizations.push(kustomization);
    for (const next of [...includedPaths(kustomization), ...patchPaths(kustomization)])
      await readSources(next, reading);
  }
}

function idOf({ value }: Manifest, name = textAt(value, "metadata.name")): string {
  return `${groupOf(value["apiVersion"])} ${textAt(value, "kind")} ${name}`;
}

/** The last file that writes the field as it was built. There is none if the Kustomization itself sets the value. */
function locateIn({ manifest, patches }: Traced, result: Manifest, field: string): Location | undefined {
  const value = fieldIn(result.value, field);
  if (field === "" || value === undefined) {
    // The field is missing, so the place to add it is in the first file that has its parent.
    const parent = ancestorsOf(field).at(-1) ?? "";
    return ([manifest, ...patches].find((one) => fieldIn(one.value, parent)) ?? manifest).locate(field);
  }
  // A patch repeats the name only to pick its object.
  const writers = field.startsWith("metadata.name") ? [manifest] : [manifest, ...patches].reverse();
  const exact = writers.find((one) => sameJson(fieldIn(one.value, field), value));
  const partial = typeof value === "object" ? writers.find((one) => fieldIn(one.value, field)) : undefined;
  return (exact ?? partial)?.locate(field);
}
