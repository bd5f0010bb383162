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
interface Cursor extends Omit<JsonPart, "bytes"> {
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
  const cursor: Cursor = { at: 0, depth: 0, isInString: false, isClosed: false, start: 0, key: "", values: 1 };
  while (cursor.at < bytes.length) {
    const part = nextPart(bytes, cursor);
    if (part) yield part;
    await giveWay(cluster);
  }
  if (!cursor.isClosed) throw new SyntaxError("it is cut short");
}

/** Reads on to the end of a part, or for one turn. The same loop is slower inside a generator. */
function nextPart(bytes: Buffer, cursor: Cursor): JsonPart | undefined {
  for (const end = Math.min(bytes.length, cursor.at + bytesPerTurn); cursor.at < end;) {
    const byte = bytes[cursor.at++] as number;
    if (cursor.isInString) {
      if (byte === quote) cursor.isInString = false;
      else if (byte === backslash) cursor.at++;
      continue;
    }
    if (byte <= space) continue;
    const opens = byte === openBrace || byte === openBracket;
    if (cursor.depth === 0 && (cursor.isClosed || !opens)) throw new SyntaxError("it is not one JSON document");
    cursor.isClosed = (byte === closeBrace || byte === closeBracket) && --cursor.depth === 0;
    if (opens && cursor.depth++ === 0) cursor.start = cursor.at;
    else if (byte === quote) cursor.isInString = true;
    else if (opens || (byte === comma && cursor.depth > 1)) cursor.values++;
    else if (byte === colon && cursor.depth === 1) {
      cursor.key = bytes
        .toString("utf8", cursor.start, cursor.at - 1)
        .trim()
        .slice(1, -1);
      cursor.start = cursor.at;
    } else if (byte === comma || cursor.isClosed) {
      const part = { key: cursor.key, bytes: bytes.subarray(cursor.start, cursor.at - 1), values: cursor.values };
      Object.assign(cursor, { start: cursor.at, key: "", values: 1 });
      if (!cursor.isClosed || part.bytes.some((each) => each > space)) return part;
    }
  }
  return undefined;
}
