import { isDenial } from "../../../runtime/admission/finding.ts";
import { nameList } from "../../../runtime/base/text.ts";
import type { GuardedKinds } from "./guarded.ts";
import { buildKustomization, takesUnreadFiles, unbuiltKustomizations, withoutPatches } from "./kustomization.ts";
import { manifestsIn, type Manifests } from "./manifests.ts";
import { inPathOrder, readFiles, type ReadOptions } from "./read-files.ts";
import { unrenderedChart } from "./unrendered.ts";

/** Where to find manifests. */
export interface Inputs extends ReadOptions {
  /** Files, folders, or `-` for the standard input. */
  paths: readonly string[];
  /** The folders of Kustomizations to build. */
  kustomize?: readonly string[];
}

/** Reads the inputs, and throws if they hold nothing to check. Advice on how to go on names `command`. */
export async function readInputs(inputs: Inputs, guarded: GuardedKinds, command: string): Promise<Manifests> {
  const parts = [await readPaths(inputs, guarded, command)];
  for (const folder of inPathOrder([...new Set(inputs.kustomize)]))
    parts.push(await buildKustomization(folder, guarded));
  return {
    files: parts.flatMap(({ files }) => files),
    manifests: parts.flatMap(({ manifests }) => manifests),
    faults: parts.flatMap(({ faults }) => faults),
  };
}

async function readPaths(inputs: Inputs, guarded: GuardedKinds, command: string): Promise<Manifests> {
  const { paths, exclude = [] } = inputs;
  const found = await manifestsIn(readFiles(paths, inputs), guarded);
  const faults = [...found.faults, ...[...found.charts].map((chart) => unrenderedChart(chart, command))];
  const unbuilt = unbuiltKustomizations(found, command);
  if (paths.length === 0 || found.hasPassedOver || found.manifests.length + found.tests.length + faults.length > 0) {
    const isAdvisory = !found.hasOurs && !takesUnreadFiles(found);
    const all = [...faults, ...unbuilt].map((fault) => ({ ...fault, isAdvisory: isAdvisory && !isDenial(fault) }));
    return { files: found.files, manifests: withoutPatches(found), faults: all };
  }
  const none = `no .yaml, .yml or .json file is there${exclude.length > 0 ? " that --exclude leaves in" : ""}`;
  const hint = unbuilt[0]?.message ?? (found.files.length > 0 ? "a manifest has an apiVersion and a kind" : none);
  throw new Error(`found no manifest in ${nameList(paths)}: ${hint}`);
}
