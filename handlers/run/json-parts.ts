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
const bytesPerTurn = 128 * 1024;

/** The parts of an array or object. Throws a `SyntaxError` unless its strings and brackets close at its end. */
export async function* partsOf(bytes: Buffer, cluster?: Reader): AsyncGenerator<JsonPart> {
  const scanner = new Scanner(bytes);
  while (scanner.position < bytes.length) {
    const part = scanner.advance(scanner.position + bytesPerTurn);
    if (part) yield part;
    await giveWay(cluster);
  }
  if (!scanner.isClosed) throw new SyntaxError("it is cut short");
}

class Scanner {
  position = 0;
  isClosed = false;
  readonly #bytes: Buffer;
  #depth = 0;
  #isInString = false;
  #part = { start: 0, key: "", values: 0 };

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Reads on until a part ends, or up to `limit`. */
  advance(limit: number): JsonPart | undefined {
    const bytes = this.#bytes;
    for (const end = Math.min(limit, bytes.length); this.position < end;) {
      const byte = bytes[this.position++] as number;
      if (this.#isInString) {
        if (byte === backslash) this.position++;
        else if (byte === quote) this.#isInString = false;
      } else if (byte > 0x20) {
        const part = this.#take(byte);
        if (part) return part;
      }
    }
    return undefined;
  }

  #take(byte: number): JsonPart | undefined {
    const opens = byte === openBrace || byte === openBracket;
    if (this.#depth === 0 && (this.isClosed || !opens)) throw new SyntaxError("it is not one JSON document");
    if (opens && this.#depth++ === 0) this.#part.start = this.position;
    else if (byte === quote) this.#isInString = true;
    else if (opens || (byte === comma && this.#depth > 1)) this.#part.values++;
    else if (byte === comma) return this.#endPart();
    else if (byte === colon && this.#depth === 1) {
      this.#part.key = this.#sincePartBegan().toString().trim().slice(1, -1);
      this.#part.start = this.position;
    } else if ((byte === closeBrace || byte === closeBracket) && --this.#depth === 0) {
      this.isClosed = true;
      return this.#sincePartBegan().some((each) => each > 0x20) ? this.#endPart() : undefined;
    }
    return undefined;
  }

  #sincePartBegan(): Buffer {
    return this.#bytes.subarray(this.#part.start, this.position - 1);
  }

  #endPart(): JsonPart {
    const part = { key: this.#part.key, bytes: this.#sincePartBegan(), values: this.#part.values + 1 };
    this.#part = { start: this.position, key: "", values: 0 };
    return part;
  }
}
