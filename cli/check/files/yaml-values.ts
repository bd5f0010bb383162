import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap, type YAMLSeq } from "yaml";
import { isJsonObject, setOwn, type JsonObject } from "../../../runtime/base/json.ts";
import type { Place } from "./source.ts";
import { limits, mebibytes, tooDeep, Unreadable } from "./unreadable.ts";
import { plainValue, type ScalarValue } from "./yaml-scalars.ts";

/** A value and where its parts are written. Aliases share their values, so copy one before changing it. */
export interface Placed {
  value: unknown;
  place: Place;
}

interface Measured extends Placed {
  /** About its length as JSON, with aliases expanded. */
  size: number;
  depth: number;
}

const standardTag = "tag:yaml.org,2002:";
const bytesAroundValue = 4;

/** Turns the syntax trees of one file into the JSON that kubectl would send. */
export class ValueReader {
  readonly #anchors = new Map<string, Measured>();
  /** The values that were read ahead of their document, by offset. */
  readonly #early = new Map<number, Measured>();
  readonly #counts = { values: 0, objects: 0 };
  #aliasBytes = 0;

  read(document: ParsedNode | null): Placed {
    this.#anchors.clear();
    this.#count("objects", 1, document?.range[0]);
    return this.#node(document);
  }

  /** Reads a map ahead of its document. `read` then takes an empty map at `standIn` to stand for it. */
  readEarly(map: ParsedNode | null, standIn: number): void {
    this.#count("objects", 1, standIn);
    this.#early.set(standIn, this.#node(map));
  }

  /** A value takes far more memory than its text, so a file of small ones must be stopped well within its size limit. */
  #count(what: "values" | "objects", more: number, offset = 0): void {
    if ((this.#counts[what] += more) <= limits[what]) return;
    const message = `the file has more than ${limits[what].toLocaleString("en")} ${what}`;
    throw new Unreadable("file/limit", offset, message, "Split it into several files.");
  }

  #node(node: ParsedNode | null): Measured {
    if (!node) return { value: null, place: { offset: 0 }, size: bytesAroundValue, depth: 0 };
    const [offset] = node.range;
    if (isAlias(node)) return this.#alias(node.source, offset);
    if (!isScalar(node)) this.#count("values", node.items.length, offset);
    const read = isScalar(node) ? scalar(node) : isMap(node) ? this.#map(node) : this.#list(node as YAMLSeq.Parsed);
    if (read.depth > limits.depth) throw tooDeep(offset);
    if (node.anchor) this.#anchors.set(node.anchor, read);
    return read;
  }

  #alias(name: string, offset: number): Measured {
    const target = this.#anchors.get(name);
    if (!target) {
      const fix = "Define the anchor earlier in the same document, or put the value in quotes if it is text.";
      throw new Unreadable("file/syntax", offset, "this alias refers to no complete anchor", fix);
    }
    if ((this.#aliasBytes += target.size) > limits.aliasBytes) {
      const message = `the aliases in this file expand to more than ${mebibytes(limits.aliasBytes)}`;
      throw new Unreadable("file/limit", offset, message);
    }
    return { ...target, place: { offset, children: target.place.children } };
  }

  #list({ items, range: [offset] }: YAMLSeq.Parsed): Measured {
    const parts = items.map((item) => this.#node(item));
    const children = new Map(parts.map(({ place }, index) => [String(index), place]));
    return { value: parts.map(({ value }) => value), place: { offset, children }, ...measure(parts) };
  }

  #map({ items, range: [offset] }: YAMLMap.Parsed): Measured {
    const early = items.length === 0 && this.#early.get(offset);
    if (early) return early;
    const value: JsonObject = {};
    const children = new Map<string, Place>();
    const written = new Set<string>();
    const parts: Measured[] = [];
    for (const pair of items) {
      const [key, item] = [this.#node(pair.key), this.#node(pair.value)];
      const at = pair.key?.range[0] ?? offset;
      parts.push(key, item);
      if (isScalar(pair.key) && isMergeKey(pair.key)) {
        merge(item, at, value, children);
        continue;
      }
      const name = keyName(key.value, at);
      if (written.has(name)) {
        const message = `the key ${JSON.stringify(name)} appears twice in this map`;
        throw new Unreadable("file/duplicate-key", at, message, "Remove one, or put --- between two manifests.");
      }
      written.add(name);
      setOwn(value, name, item.value);
      children.set(name, { offset: at, children: item.place.children });
    }
    return { value, place: { offset, children }, ...measure(parts) };
  }
}

function isMergeKey({ source, type, tag }: Scalar.Parsed): boolean {
  return source === "<<" && (tag ? tag === `${standardTag}merge` : type === "PLAIN");
}

function measure(parts: readonly Measured[]): Pick<Measured, "size" | "depth"> {
  return {
    size: parts.reduce((sum, { size }) => sum + size, bytesAroundValue),
    depth: 1 + parts.reduce((deepest, { depth }) => Math.max(deepest, depth), 0),
  };
}

function scalar(node: Scalar.Parsed): Measured {
  const [offset] = node.range;
  // V8 keeps a string that was built piece by piece as a chain, 32 times its size, until a character of it is read.
  node.source.charCodeAt(0);
  const value = scalarValue(node);
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new Unreadable("file/syntax", offset, `JSON has no number ${node.source}`, "Put the value in quotes.");
  }
  return { value, place: { offset }, size: node.source.length + bytesAroundValue, depth: 0 };
}

function scalarValue({ source, tag, type, range: [offset] }: Scalar.Parsed): ScalarValue {
  if (!tag) return type === "PLAIN" ? plainValue(source) : source;
  const name = tag.replace(standardTag, "");
  if (name === "binary") return Buffer.from(source, "base64").toString();
  if (!["null", "bool", "int", "float"].includes(name)) return source;
  const value = plainValue(source);
  const found = value === null ? "null" : { boolean: "bool", string: "str" }[typeof value as string];
  if (found ? found === name : name === "float" || (name === "int" && Number.isInteger(Number(value)))) return value;
  throw new Unreadable("file/syntax", offset, `this value is not what its tag !!${name} says`);
}

function keyName(key: unknown, offset: number): string {
  if (typeof key !== "object") return String(key as ScalarValue);
  throw new Unreadable("file/syntax", offset, "a key cannot be null, a map or a list", "Put the key in quotes.");
}

// As in kubectl, and against the YAML standard, a merge also replaces the keys that are written above it.
function merge({ value, place }: Placed, offset: number, into: JsonObject, places: Map<string, Place>): void {
  const sources = Array.isArray(value)
    ? value.map((item: unknown, index) => ({ value: item, place: place.children?.get(String(index)) })).reverse()
    : [{ value, place }];
  for (const source of sources) {
    if (!isJsonObject(source.value)) throw new Unreadable("file/syntax", offset, "<< takes a map or a list of maps");
    for (const [name, item] of Object.entries(source.value)) {
      setOwn(into, name, item);
      places.set(name, source.place?.children?.get(name) ?? { offset });
    }
  }
}
