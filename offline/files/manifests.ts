import { isJsonObject, type JsonObject } from "../../runtime/base/json.ts";
import type { Reported } from "../report.ts";
import { readDocuments } from "./documents.ts";
import type { Oversized } from "./read-files.ts";
import { offsetOf, SourceFile, type Location, type Place } from "./source.ts";
import { limits, mebibytes, Unreadable } from "./unreadable.ts";

/** A document, or an item of a list. Nothing about the types of its fields is known yet. */
export interface Manifest {
  value: JsonObject;
  locate(field: string): Location;
}

export interface Manifests {
  /** The names of the files, in the order read. */
  files: string[];
  manifests: Manifest[];
  /** Why some documents could not be read. */
  faults: Reported[];
}

export async function manifestsIn(
  sources: AsyncIterable<SourceFile | Oversized> | Iterable<SourceFile>,
): Promise<Manifests> {
  const found: Manifests = { files: [], manifests: [], faults: [] };
  for await (const source of sources) {
    found.files.push("oversized" in source ? source.oversized : source.name);
    if ("oversized" in source) {
      const message = `the file is larger than ${mebibytes(limits.fileBytes)}`;
      const fault = new Unreadable("file/limit", 0, message, "Split it into several files.");
      found.faults.push(reported(fault, new SourceFile(source.oversized, ""), false));
      continue;
    }
    for (const { content, mayHoldSecret } of readDocuments(source)) {
      const showsText = !mayHoldSecret;
      if (content instanceof Unreadable) found.faults.push(reported(content, source, showsText));
      else if (Array.isArray(content.value) && content.value.filter(isJsonObject).some(isManifest)) {
        const message = "this is an array of manifests, which kubectl refuses";
        const fix = "Put --- between them, or make them the items of a kind: List.";
        found.faults.push(
          reported(new Unreadable("file/syntax", content.place.offset, message, fix), source, showsText),
        );
      } else {
        for (const [value, place] of flatten(content.value, content.place)) {
          if (!isManifest(value)) continue;
          found.manifests.push({ value, locate: (field) => source.locate(offsetOf(place, field), { showsText }) });
        }
      }
    }
  }
  return found;
}

// One with a part missing is a manifest with a fault. Chart.yaml, values.yaml and package.json are none.
function isManifest({ apiVersion, kind, metadata, spec }: JsonObject): boolean {
  const parts = [apiVersion, kind, metadata, spec].filter((part) => part !== undefined);
  return parts.length >= 2;
}

function reported({ rule, message, fix, offset }: Unreadable, source: SourceFile, showsText: boolean): Reported {
  return { rule, severity: "deny", field: "", message, fix, location: source.locate(offset, { showsText }) };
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
