import { dirname, resolve } from "node:path";
import { RE2JS } from "re2js";
import { isJsonObject, ownValue, stringifyJson, type JsonObject } from "../../../runtime/base/json.ts";
import { readDocuments } from "./documents.ts";
import { groupOf, type Guarded } from "./guarded.ts";
import type { FoundFiles, Manifest } from "./manifests.ts";
import { fieldIn, SourceFile, textAt } from "./source.ts";
import { Unreadable } from "./unreadable.ts";

// Which objects a Kustomization takes in, and which of them it changes. Only kustomize works out what they become.

/** A manifest on its way through Kustomizations. */
export interface Traced {
  manifest: Manifest;
  /** Every name that it has had. The last is its name in the build. */
  names: string[];
  namespace: string;
  /** The patch files' documents that apply to it, in order. */
  patches: Manifest[];
  isChanged: boolean;
}

export interface Patch {
  /** The Kustomization's field that declares it. */
  field: string;
  /** Picks the objects that it applies to, as a patch's `target` does. */
  target: JsonObject;
  document?: Manifest;
}

const changingEverything = ["namePrefix", "nameSuffix", "commonLabels", "labels", "commonAnnotations", "transformers"];
const patchLists = ["patchesStrategicMerge", "patches", "patchesJson6902"];

export class KustomizeTree {
  readonly #byFolder: Map<string, Manifest>;
  readonly #byFile = new Map<string, Manifest[]>();
  readonly #guarded: Guarded;
  readonly #traced = new Map<Manifest, Traced[]>();
  readonly #open = new Set<Manifest>();

  constructor({ kustomizations, manifests }: Pick<FoundFiles, "kustomizations" | "manifests">, guarded: Guarded) {
    this.#byFolder = new Map(kustomizations.map((found) => [resolve(dirname(found.file)), found]));
    this.#guarded = guarded;
    for (const manifest of manifests) {
      const file = resolve(manifest.file);
      if (!this.#byFile.get(file)?.push(manifest)) this.#byFile.set(file, [manifest]);
    }
  }

  /** The Kustomizations among the files that this one takes in directly. */
  childrenOf(kustomization: Manifest): Manifest[] {
    return includedPaths(kustomization).flatMap((path) => this.#byFolder.get(path) ?? []);
  }

  /** The objects that building the Kustomization gives, as far as the files show them. */
  trace(kustomization: Manifest): Traced[] {
    const traced = this.#traced.get(kustomization) ?? this.#apply(kustomization, []);
    this.#traced.set(kustomization, traced);
    return traced;
  }

  /** A Component also changes `inherited`, the objects of the Kustomization that uses it. */
  #apply(kustomization: Manifest, inherited: Traced[]): Traced[] {
    // kustomize refuses a Kustomization that includes itself.
    if (this.#open.has(kustomization)) return inherited;
    this.#open.add(kustomization);
    const resources = pathsAt(kustomization, ["bases", "resources"]).flatMap((path) => this.#objectsAt(path));
    let objects = [...inherited, ...resources];
    for (const path of pathsAt(kustomization, ["components"])) {
      const component = this.#byFolder.get(path);
      if (component) objects = this.#apply(component, objects);
    }
    this.#open.delete(kustomization);
    const patches = this.patchesOf(kustomization);
    return objects.map((object) => this.#transform(object, kustomization.value, patches));
  }

  #objectsAt(path: string): Traced[] {
    const kustomization = this.#byFolder.get(path);
    if (kustomization) return this.trace(kustomization);
    return (this.#byFile.get(path) ?? []).map((manifest) => {
      const [name, namespace] = [textAt(manifest.value, "metadata.name"), textAt(manifest.value, "metadata.namespace")];
      return { manifest, names: [name], namespace, patches: [], isChanged: false };
    });
  }

  #transform(object: Traced, kustomization: JsonObject, patches: readonly Patch[]): Traced {
    const { manifest, names } = object;
    const applied = patches.filter(({ target }) => isTargeted(object, target));
    const namespace = textAt(kustomization, "namespace") || object.namespace;
    const name = `${textAt(kustomization, "namePrefix")}${names.at(-1)}${textAt(kustomization, "nameSuffix")}`;
    const isChanged =
      object.isChanged ||
      applied.length > 0 ||
      changingEverything.some((field) => isSet(kustomization[field])) ||
      (namespace !== object.namespace && this.#guarded.kindOf(manifest.value)?.scope !== "Cluster") ||
      listAt(kustomization, "replicas").some((entry) => names.includes(textAt(entry, "name"))) ||
      listAt(kustomization, "images").some((entry) => hasImage(manifest.value, textAt(entry, "name")));
    const documents = applied.flatMap(({ document }) => document ?? []);
    return { manifest, names: [...names, name], namespace, patches: [...object.patches, ...documents], isChanged };
  }

  /** Its patches and replacements. */
  patchesOf(kustomization: Manifest): Patch[] {
    const patches = patchLists.flatMap((list) =>
      listAt(kustomization.value, list).flatMap((entry, index): Patch[] => {
        const field = `${list}[${index}]`;
        const given = isJsonObject(entry) && isJsonObject(entry["target"]) ? entry["target"] : undefined;
        const documents = this.#byFile.get(resolve(dirname(kustomization.file), patchPathOf(entry)));
        if (documents) return documents.map((document) => ({ field, target: given ?? idOf(document.value), document }));
        if (given) return [{ field, target: given }];
        const inline = typeof entry === "string" ? entry : textAt(entry, "patch");
        return mapsIn(inline).map((value) => ({ field, target: idOf(value) }));
      }),
    );
    const replacements = listAt(kustomization.value, "replacements").flatMap((entry, index) => {
      // A replacement that is kept in a file of its own may be aimed at anything.
      const targets = textAt(entry, "path") ? [{}] : listAt(entry, "targets").map((one) => fieldIn(one, "select"));
      return targets.filter(isJsonObject).map((target) => ({ field: `replacements[${index}]`, target }));
    });
    return [...patches, ...replacements];
  }
}

/** The files and folders whose objects a Kustomization takes in. */
export function includedPaths(kustomization: Manifest): string[] {
  return pathsAt(kustomization, ["bases", "resources", "components"]);
}

export function patchPaths({ value, file }: Manifest): string[] {
  const paths = patchLists.flatMap((list) => listAt(value, list).map(patchPathOf));
  return paths.filter(Boolean).map((path) => resolve(dirname(file), path));
}

/** Whether a field of a patch's target, which is a regular expression, fits. An empty one fits anything. */
export function fits(target: JsonObject, field: string, text: string): boolean {
  const pattern = textAt(target, field);
  if (/^[\w-]*$/.test(pattern) || pattern === text) return pattern === "" || pattern === text;
  try {
    return RE2JS.matches(pattern, text);
  } catch {
    return false;
  }
}

function listAt(value: unknown, field: string): unknown[] {
  const found = fieldIn(value, field);
  return Array.isArray(found) ? found : [];
}

function pathsAt({ value, file }: Manifest, fields: readonly string[]): string[] {
  const paths = fields.flatMap((field) => listAt(value, field)).filter((path) => typeof path === "string");
  return [...new Set(paths.map((path) => resolve(dirname(file), path)))];
}

function patchPathOf(entry: unknown): string {
  return typeof entry === "string" ? entry : textAt(entry, "path");
}

function isSet(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

function hasImage(object: JsonObject, image: string): boolean {
  return stringifyJson(object).includes(`"image":"${image}`);
}

function mapsIn(text: string): JsonObject[] {
  return [...readDocuments(new SourceFile("", text))].flatMap(({ content }) =>
    content instanceof Unreadable || !isJsonObject(content.value) ? [] : [content.value],
  );
}

/** A patch with no `target` applies to the object that it names. */
function idOf(patch: JsonObject): JsonObject {
  return { group: groupOf(patch["apiVersion"]), kind: patch["kind"], name: textAt(patch, "metadata.name") };
}

function isTargeted({ manifest: { value }, names }: Traced, target: JsonObject): boolean {
  return (
    fits(target, "kind", textAt(value, "kind")) &&
    fits(target, "group", groupOf(value["apiVersion"])) &&
    names.some((name) => fits(target, "name", name)) &&
    maySelect(textAt(target, "labelSelector"), fieldIn(value, "metadata.labels")) &&
    maySelect(textAt(target, "annotationSelector"), fieldIn(value, "metadata.annotations"))
  );
}

/** Only the selector's terms of the form `key=value` are tried. Any other term may match. */
function maySelect(selector: string, labels: unknown): boolean {
  return selector.split(",").every((term) => {
    const [, key, wanted] = /^\s*([\w./-]+)\s*==?\s*([\w.-]*)\s*$/.exec(term) ?? [];
    return key === undefined || (isJsonObject(labels) && ownValue(labels, key) === wanted);
  });
}
