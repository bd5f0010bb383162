import { dirname, resolve } from "node:path";
import type { Finding } from "../../../runtime/admission/finding.ts";
import type { Reported } from "../report.ts";
import { shellPath } from "../../../runtime/base/text.ts";
import type { Guarded } from "./guarded.ts";
import { fits, includedPaths, KustomizeTree, patchPaths, type Patch } from "./kustomize-tree.ts";
import type { FoundFiles, Manifest, Manifests } from "./manifests.ts";
import { kustomizationName } from "./read-files.ts";
import { startOf, textAt } from "./source.ts";

// What becomes of files that are the input of kustomize, when they are checked without being built.

/** Leaves out the patches, and marks the objects that a Kustomization changes. */
export function withoutBuilding(found: FoundFiles, guarded: Guarded, command: string): Manifests {
  const { kustomizations, files } = found;
  if (kustomizations.length === 0) return found;
  const tree = new KustomizeTree(found, guarded);
  const parents = new Map(kustomizations.flatMap((parent) => tree.childrenOf(parent).map((child) => [child, parent])));
  const adviceFor = (kustomization: Manifest): string => buildCommand(outermost(kustomization, parents).file, command);
  const unbuilt = new Map<Manifest, string>();
  for (const kustomization of kustomizations) {
    for (const { manifest, isChanged } of tree.trace(kustomization)) {
      if (isChanged && !unbuilt.has(manifest)) unbuilt.set(manifest, adviceFor(kustomization));
    }
  }

  // A patch can bring in what the rules would refuse, so it is never passed over in silence.
  const notices = kustomizations.flatMap((kustomization): Reported[] => {
    const objects = tree.trace(outermost(kustomization, parents)).map(({ manifest }) => manifest.value);
    const hasOurs = objects.some((value) => guarded.kindOf(value));
    const patch = tree.patchesOf(kustomization).find((one) => mayChangeOurs(one, guarded, hasOurs));
    if (!patch) return [];
    const message = `not checked: this Kustomization patches objects that ${command} checks. Build it: ${adviceFor(kustomization)}`;
    const location = kustomization.locate(patch.field);
    return [{ rule: "file/template", severity: "unchecked", field: "", message, location }];
  });

  const included = new Set(kustomizations.flatMap(includedPaths));
  const patches = new Set(kustomizations.flatMap(patchPaths).filter((path) => !included.has(path)));
  const manifests = found.manifests
    .filter(({ file }) => !patches.has(resolve(file)))
    .map((manifest) => (unbuilt.has(manifest) ? { ...manifest, unbuilt: unbuilt.get(manifest) } : manifest));
  return { files, manifests, faults: [...found.faults, ...notices] };
}

function mayChangeOurs({ target, document }: Patch, guarded: Guarded, hasOurs: boolean): boolean {
  if (document && guarded.kindOf(document.value)) return true;
  const isAimed = guarded.hasKind(({ group, kind }) => fits(target, "group", group) && fits(target, "kind", kind));
  return isAimed && (hasOurs || textAt(target, "kind") !== "");
}

/** A base or a Component is not what gets applied, so the advice names a Kustomization that takes it in. */
function outermost(kustomization: Manifest, parents: ReadonlyMap<Manifest, Manifest>): Manifest {
  const chain = new Set([kustomization]);
  for (const link of chain) chain.add(parents.get(link) ?? link);
  return [...chain].at(-1) ?? kustomization;
}

export function buildCommand(kustomizationFile: string, command: string): string {
  return `${command} check -k ${shellPath(dirname(kustomizationFile))}`;
}

/** Warns of the first Kustomization, which is known by its file's name when it leaves out its kind. */
export function unbuiltKustomization({ manifests, files }: Manifests, command: string): Reported | undefined {
  const typed = manifests.find(({ value }) => textAt(value, "apiVersion").startsWith("kustomize.config.k8s.io/"));
  const file = files.find((path) => kustomizationName.test(path));
  const location = typed?.locate("kind") ?? (file && startOf(file));
  if (!location) return undefined;
  const message = "no object in the files was checked, and a Kustomization is not built";
  const fix = `Check what it builds: ${buildCommand(location.file, command)}`;
  return { rule: "file/template", severity: "warn", field: "", message, fix, location };
}

/** A denial proves nothing about an object that a Kustomization changes. `command` builds that Kustomization. */
export function untilBuilt(finding: Finding, command: string | undefined): Finding {
  if (command === undefined || finding.severity !== "deny") return finding;
  const message = `not checked, since a Kustomization changes the object (as written: ${finding.message}). Build it: ${command}`;
  return { ...finding, severity: "unchecked", message };
}
