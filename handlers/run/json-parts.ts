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

const [quote, backslash, comma, colon] = Buffer.from('"\\,:');
const [openBrace, closeBrace, openBracket, closeBracket] = Buffer.from("{}[]");
const space = 0x20;
const bytesPerTurn = 128 * 1024;

/** The parts of an array or object. Throws a `SyntaxError` unless its strings and brackets close at its end. */
export async function* partsOf(bytes: Buffer, cluster?: Reader): AsyncGenerator<JsonPart> {
  let part = { start: 0, key: "", values: 1 };
  let [depth, isInString, isClosed] = [0, false, false];
  for (let at = 0, pauseAt = bytesPerTurn; at < bytes.length; at++) {
    if (at >= pauseAt) {
      pauseAt = at + bytesPerTurn;
      await giveWay(cluster);
    }
    const byte = bytes[at] as number;
    if (isInString && byte === backslash) at++;
    else if (isInString) isInString = byte !== quote;
    else if (byte > space) {
      const opens = byte === openBrace || byte === openBracket;
      if (depth === 0 && (isClosed || !opens)) throw new SyntaxError("it is not one JSON document");
      isClosed = (byte === closeBrace || byte === closeBracket) && --depth === 0;
      if (opens && depth++ === 0) part.start = at + 1;
      else if (byte === quote) isInString = true;
      else if (opens || (byte === comma && depth > 1)) part.values++;
      else if (byte === colon && depth === 1) {
        part = { ...part, start: at + 1, key: bytes.toString("utf8", part.start, at).trim().slice(1, -1) };
      } else if (byte === comma || isClosed) {
        const text = bytes.subarray(part.start, at);
        if (!isClosed || text.some((each) => each > space)) yield { key: part.key, bytes: text, values: part.values };
        part = { start: at + 1, key: "", values: 1 };
        await giveWay(cluster);
      }
    }
  }
  if (!isClosed) throw new SyntaxError("it is cut short");
}
