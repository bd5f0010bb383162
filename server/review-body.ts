import type { Readable } from "node:stream";
import { MalformedReview } from "../runtime/admission/review.ts";
import { parseJson } from "../runtime/base/json.ts";
import { messageOf } from "../runtime/base/text.ts";
import { headBytes } from "./sender.ts";

const maxDepth = 128;

export interface BodyReceiver {
  /** Is given the first `headBytes` or more, or all of a shorter body. If it returns false, the rest is discarded. */
  accepts(head: Buffer): boolean;
  tooLarge(): void;
  receive(body: Buffer): void;
}

/** Reads a request's body, and lets its first bytes decide whether the rest is kept. */
export function readBody(request: Readable, maxBytes: number, receiver: BodyReceiver): void {
  const chunks: Buffer[] = [];
  let size = 0;
  let isAccepted = false;
  const joined = (): Buffer => (chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, size));
  const discard = (): void => void request.off("data", onData).off("end", onEnd);
  function onData(chunk: Buffer): void {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) {
      discard();
      receiver.tooLarge();
    } else if (!isAccepted && size >= headBytes) {
      isAccepted = receiver.accepts(joined());
      if (!isAccepted) discard();
    }
  }
  function onEnd(): void {
    const body = joined();
    // The request lives until it is answered, and would keep a second copy of the body through these listeners.
    chunks.length = 0;
    if (isAccepted || receiver.accepts(body)) receiver.receive(body);
  }
  request.on("data", onData).on("end", onEnd);
}

export function parseBody(body: Buffer): unknown {
  if (body.length === 0) throw new MalformedReview("the body is empty: send a review as application/json");
  try {
    return parseJson(body.toString(), maxDepth);
  } catch (error) {
    // V8's own message quotes the body, which may hold a Secret.
    const position = /at position \d+/.exec(messageOf(error))?.[0] ?? "";
    const problem = error instanceof RangeError ? error.message : `cut short or not valid JSON ${position}`;
    throw new MalformedReview(`the body is ${problem}`.trimEnd());
  }
}
