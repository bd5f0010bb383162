import { isJsonObject, type JsonObject } from "../../../runtime/base/json.ts";
import type { Reported } from "../report.ts";
import { readDocuments } from "./documents.ts";
import { groupOf, type GuardedKinds } from "./guarded.ts";
import { placeholderIn } from "./placeholders.ts";
import { kustomizationName, type Unread } from "./read-files.ts";
import { offsetOf, SourceFile, startOf, type Location, type Place } from "./source.ts";
import { limits, mebibytes, Unreadable } from "./unreadable.ts";
import { chartOf } from "./unrendered.ts";

/** A document, or an item of a list. Nothing about the types of its fields is known yet. */
export interface Manifest {
  value: JsonObject;
  file: string;
  /** Its file was found in a folder and names no group that the operator guards, so nothing in it is denied. */
  isForeign: boolean;
  locate(field: string): Location;
}

export interface Manifests {
  /** The names of the files, in the order read. */
  files: string[];
  manifests: Manifest[];
  /** Why some documents could not be read. */
  faults: Reported[];
}

/** The manifests, and what else the files turned out to be. */
export interface FoundFiles extends Manifests {
  /** The contents of the files that kustomize would take for Kustomizations. */
  kustomizations: Manifest[];
  /** The Tests, which are no objects of a cluster. */
  tests: Manifest[];
  /** The folders of the Helm charts that make objects which the operator checks. */
  charts: Set<string>;
  /** Whether a broken or templated file that looks like another tool's manifest was passed over. */
  hasPassedOver: boolean;
  /** Whether any file may make an object that the operator checks. */
  hasOurs: boolean;
}

export async function manifestsIn(
  sources: AsyncIterable<SourceFile | Unread> | Iterable<SourceFile>,
  guarded: GuardedKinds,
): Promise<FoundFiles> {
  const found: FoundFiles = {
    files: [],
    manifests: [],
    faults: [],
    kustomizations: [],
    tests: [],
    charts: new Set(),
    hasPassedOver: false,
    hasOurs: false,
  };
  for await (const source of sources) {
    found.files.push(source.name);
    if (!(source instanceof SourceFile)) {
      const fault = await unreadFault(source, guarded);
      if (fault) found.faults.push(fault);
      else found.hasPassedOver = true;
      continue;
    }
    found.hasOurs ||= guarded.isMadeBy(source.text);
    const chart = source.origin === "walked" ? chartOf(source) : undefined;
    if (chart === undefined) addDocuments(found, source, guarded);
    else if (guarded.isMadeBy(source.text)) found.charts.add(chart);
    else found.hasPassedOver = true;
  }
  return found;
}

function addDocuments(found: FoundFiles, source: SourceFile, guarded: GuardedKinds): void {
  const isForeign = source.origin === "walked" && !guarded.isNamedIn(source.text);
  const isKustomization = kustomizationName.test(source.name);
  const countBefore = found.manifests.length + found.tests.length;
  let isBroken = false;
  for (const { content, mayHoldSecret } of readDocuments(source)) {
    const showsText = !mayHoldSecret;
    const read = content instanceof Unreadable ? content : (arrayFault(content.value, content.place) ?? content);
    if (read instanceof Unreadable) {
      isBroken = true;
      if (!isForeign) found.faults.push(reported(read, source, showsText));
      continue;
    }
    for (const [value, place] of flatten(read.value, read.place)) {
      const locate = (field: string): Location => source.locate(offsetOf(place, field), { showsText });
      const manifest = { value, file: source.name, isForeign, locate };
      if (isKustomization) found.kustomizations.push(manifest);
      if (isManifest(value)) (isTest(value) ? found.tests : found.manifests).push(manifest);
    }
  }
  if (isBroken && isForeign) found.hasPassedOver ||= /\b(?:apiVersion|kind)\b/.test(source.text);
  // A pipe is empty when the command that should have filled it failed.
  if (source.origin === "piped" && !isBroken && found.manifests.length + found.tests.length === countBefore) {
    const name = source.name === "<stdin>" ? "the standard input" : source.name;
    throw new Error(`found no manifest in ${name}: a manifest has an apiVersion and a kind`);
  }
}

// One with a part missing is a manifest with a fault. Chart.yaml, values.yaml and package.json are none.
function isManifest({ apiVersion, kind, metadata, spec }: JsonObject): boolean {
  const parts = [apiVersion, kind, metadata, spec].filter((part) => part !== undefined);
  return parts.length >= 2;
}

// One with a misspelt group or kind counts too, so that `test` refuses it and does not pass without it.
function isTest({ apiVersion, kind, spec }: JsonObject): boolean {
  const signs = [kind === "Test", groupOf(apiVersion) === "kube-gatehouse.io", isJsonObject(spec) && "cases" in spec];
  return signs.filter(Boolean).length >= 2;
}

function arrayFault(value: unknown, { offset }: Place): Unreadable | undefined {
  if (!Array.isArray(value) || !value.filter(isJsonObject).some(isManifest)) return undefined;
  const fix = "Put --- between them, or make them the items of a kind: List.";
  return new Unreadable("file/syntax", offset, "this is an array of manifests, which kubectl refuses", fix);
}

async function unreadFault(file: Unread, guarded: GuardedKinds): Promise<Reported | undefined> {
  const about = { field: "", location: startOf(file.name) };
  if (file.cause === "broken link") {
    return { ...about, rule: "file/link", severity: "unchecked", message: "not checked: this link leads to no file" };
  }
  if (file.walkedText && !(await guarded.isNamedInChunks(file.walkedText()))) return undefined;
  const message = `the file is larger than ${mebibytes(limits.fileBytes)}`;
  return { ...about, rule: "file/limit", severity: "deny", message, fix: "Split it into several files." };
}

function reported({ rule, message, fix, offset }: Unreadable, source: SourceFile, showsText: boolean): Reported {
  const location = source.locate(offset, { showsText });
  const { text: line = "" } = source.locate(offset, { showsText: true });
  // Only a placeholder that starts where the reading failed is the cause. Its braces may be all that is wrong.
  const rest = line.slice(Math.max(0, location.column - 2));
  const placeholder = rule !== "file/limit" && /^.?\$\{/.test(rest) ? placeholderIn(rest) : undefined;
  if (!placeholder) return { rule, severity: "deny", field: "", message, fix, location };
  const cause = `not valid YAML with ${placeholder.description}`;
  return { rule, severity: "deny", field: "", message: cause, fix: placeholder.fix, location };
}

function* flatten(value: unknown, place: Place, implied: JsonObject = {}): Generator<[JsonObject, Place]> {
  if (!isJsonObject(value)) return;
  const { apiVersion, kind, items } = value;
  if (typeof kind !== "string" || !kind.endsWith("List") || !(Array.isArray(items) || items === null)) {
    return yield [apiVersion === undefined && kind === undefined ? { ...implied, ...value } : value, place];
  }
  // The items of a typed list, such as a SecretList, may leave out their kind.
  const itemType = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  const places = place.children?.get("items")?.children;
  for (const [index, item] of (items ?? []).entries())
    yield* flatten(item, places?.get(String(index)) ?? place, itemType);
}
