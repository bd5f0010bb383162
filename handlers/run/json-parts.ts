import { giveWay, type Reader } from "../../index.ts";

// Parsing 32 MiB at once would hold up every other review, and most of a plan is never looked at. So it is cut into
// parts first, and only some of those are parsed.

/** One element of a JSON array, or the value of one member of an object, as text. */
export interface JsonPart {
  key: string;
  bytes: Buffer;
  /** How many values it holds at any depth, which is what parsing it costs in memory. */
  values: number;
}

/** How far the reading has come, and what is known of the part that it is in. */
interface Place extends Omit<JsonPart, "bytes"> {
  at: number;
  start: number;
  depth: number;
  isInString: boolean;
  isClosed: boolean;
}

const [quote, backslash, comma, colon] = Buffer.from('"\\,:');
const [openBrace, closeBrace, openBracket, closeBracket] = Buffer.from("{}[]");
const space = 0x20;
const bytesPerTurn = 128 * 1024;

/** The parts of an array or object. Throws a `SyntaxError` unless its strings and brackets close at its end. */
export async function* partsOf(bytes: Buffer, cluster?: Reader): AsyncGenerator<JsonPart> {
  const place: Place = { at: 0, depth: 0, isInString: false, isClosed: false, start: 0, key: "", values: 1 };
  while (place.at < bytes.length) {
    const part = nextPart(bytes, place);
    if (part) yield part;
    await giveWay(cluster);
  }
  if (!place.isClosed) throw new SyntaxError("it is cut short");
}

/** Reads on to the end of a part, or for one turn. The same loop is several times slower inside a generator. */
function nextPart(bytes: Buffer, place: Place): JsonPart | undefined {
  for (const end = Math.min(bytes.length, place.at + bytesPerTurn); place.at < end;) {
    const byte = bytes[place.at++] as number;
    if (place.isInString) {
      if (byte === quote) place.isInString = false;
      else if (byte === backslash) place.at++;
      continue;
    }
    if (byte <= space) continue;
    const opens = byte === openBrace || byte === openBracket;
    if (place.depth === 0 && (place.isClosed || !opens)) throw new SyntaxError("it is not one JSON document");
    place.isClosed = (byte === closeBrace || byte === closeBracket) && --place.depth === 0;
    if (opens && place.depth++ === 0) place.start = place.at;
    else if (byte === quote) place.isInString = true;
    else if (opens || (byte === comma && place.depth > 1)) place.values++;
    else if (byte === colon && place.depth === 1) {
      place.key = bytes
        .toString("utf8", place.start, place.at - 1)
        .trim()
        .slice(1, -1);
      place.start = place.at;
    } else if (byte === comma || place.isClosed) {
      const part = { key: place.key, bytes: bytes.subarray(place.start, place.at - 1), values: place.values };
      Object.assign(place, { start: place.at, key: "", values: 1 });
      if (!place.isClosed || part.bytes.some((each) => each > space)) return part;
    }
  }
  return undefined;
}
