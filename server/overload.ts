import type { FastifyInstance, FastifyReply } from "fastify";
import { setMaxListeners } from "node:events";
import type { Readable } from "node:stream";
import { takeTurn, type Ticket } from "../runtime/admission/turns.ts";

// We fail closed, so one user's flood must not fail the others' writes. These hooks bound what each user holds, make
// users take turns, and give each review its deadline.

declare module "fastify" {
  interface FastifyRequest {
    inFlight: InFlightReview;
  }
}

export const maxBytesInFlight = 32 * 2 ** 20;
/** Node keeps about this much beside each piece of a body, however small the piece. */
const bytesPerPiece = 256;
/** The API server sends pieces of up to 16 kB, so its largest body has far fewer. */
const maxPieces = 16_384;
/** A body that takes longer than this to arrive is dropped when its room is needed. */
const stalledAfterMs = 1000;
/** The user is read from this many of a body's first bytes, so that a flood is refused without being kept. */
const headBytes = 4096;
const defaultTimeoutMs = 10_000;

/** A request, from its headers to its reply. */
export class InFlightReview implements Ticket {
  user = "";
  readonly arrived = performance.now();
  /** The tenth of the API server's wait that is kept back lets the reply name what was late. */
  readonly timeoutMs: number;
  /** What it holds of its user's share: its bytes so far and, once they have all arrived, one review. */
  readonly held: Load = { reviews: 0, bytes: 0 };
  readonly #reply: FastifyReply;
  #signal: AbortSignal | undefined;

  constructor(reply: FastifyReply) {
    this.#reply = reply;
    this.timeoutMs = timeoutOf(reply.request.query) * 0.9;
  }

  /** Aborts when the time is up, or the caller hangs up. */
  get signal(): AbortSignal {
    if (this.#signal) return this.#signal;
    const deadline = new AbortController();
    const expire = (): void => deadline.abort(new Error(`it did not finish within ${this.timeoutMs} ms`));
    const leftMs = this.arrived + this.timeoutMs - performance.now();
    const response = this.#reply.raw;
    if (response.closed || leftMs <= 0) expire();
    else {
      const timer = setTimeout(expire, leftMs);
      response.on("close", () => {
        clearTimeout(timer);
        if (!response.writableEnded) deadline.abort(new Error("the caller hung up"));
      });
    }
    setMaxListeners(0, deadline.signal);
    return (this.#signal = deadline.signal);
  }

  /** Ends the reading of its body with an error. */
  drop(error: Error): void {
    this.#reply.request.raw.emit("error", error);
  }
}

interface Load {
  reviews: number;
  bytes: number;
}

export function limitLoad(app: FastifyInstance, maxInFlight: number): void {
  const shares = new Shares({ reviews: maxInFlight, bytes: maxBytesInFlight });
  app.decorateRequest("inFlight");

  app.addHook("preParsing", (request, reply, body, done) => {
    const review = (request.inFlight = new InFlightReview(reply));
    reply.raw.on("close", () => shares.release(review));
    chargeAsItArrives(body, review, shares);
    done();
  });

  app.addHook("preHandler", async (request, reply) => {
    const review = request.inFlight;
    if (!shares.take(review, { reviews: 1, bytes: 0 })) throw tooMany();
    await takeTurn(review, review.held.bytes);
    if (reply.raw.closed || performance.now() - review.arrived > review.timeoutMs / 2) throw tooMany();
  });
}

function chargeAsItArrives(body: Readable, review: InFlightReview, shares: Shares): void {
  let head: string | undefined = "";
  let [pieces, uncharged, isDropped] = [0, 0, false];
  const charge = (): void => {
    if (head !== undefined) [review.user, head] = [userOf(head), undefined];
    if (!shares.take(review, { reviews: 0, bytes: uncharged })) review.drop(tooMany());
    uncharged = 0;
  };
  body.on("error", () => (isDropped = true));
  body.on("end", () => {
    shares.setArriving(review, false);
    if (!isDropped && head !== undefined) charge();
  });
  body.on("data", (piece: Buffer) => {
    if (++pieces === maxPieces) {
      // Even discarding millions of pieces would hold up other reviews, so nothing more is read.
      review.drop(httpError(413, `the body arrives in more than ${maxPieces} pieces`));
      body.pause();
    }
    if (isDropped) return;
    if (head !== undefined) head += piece.toString("latin1", 0, headBytes);
    uncharged += piece.length + bytesPerPiece;
    if (head !== undefined && uncharged < headBytes) return;
    shares.setArriving(review, true);
    charge();
  });
}

/**
 * A user gets more only while its other reviews hold no more than would be left for everyone else. One flood therefore
 * takes about half of each limit, two take a third each, and a user with nothing else in flight needs only to fit.
 */
class Shares {
  readonly #free: Load;
  readonly #ofUser = new Map<string, Load>();
  /** The reviews whose bodies are still arriving, oldest first. */
  readonly #arriving = new Set<InFlightReview>();

  constructor(limits: Load) {
    this.#free = limits;
  }

  take(review: InFlightReview, more: Load): boolean {
    if (!this.#fits(review, more)) this.#dropStalled(review);
    if (!this.#fits(review, more)) {
      this.release(review);
      return false;
    }
    this.#add(review, more);
    return true;
  }

  /** Most bodies arrive at once. Passing each through a Set would keep it from the young generation's collector. */
  setArriving(review: InFlightReview, isArriving: boolean): void {
    this.#arriving[isArriving ? "add" : "delete"](review);
  }

  release(review: InFlightReview): void {
    this.#add(review, { reviews: -review.held.reviews, bytes: -review.held.bytes });
    this.#arriving.delete(review);
  }

  #fits({ user, held }: InFlightReview, more: Load): boolean {
    const { reviews, bytes } = this.#ofUser.get(user) ?? held;
    return reviews < this.#free.reviews && bytes - held.bytes <= this.#free.bytes - more.bytes;
  }

  #dropStalled(except: InFlightReview): void {
    for (const review of this.#arriving) {
      if (performance.now() - review.arrived < stalledAfterMs) return;
      if (review === except) continue;
      this.release(review);
      review.drop(tooMany());
    }
  }

  #add({ user, held }: InFlightReview, { reviews, bytes }: Load): void {
    const ofUser = this.#ofUser.get(user) ?? { reviews: 0, bytes: 0 };
    for (const load of [held, ofUser]) {
      load.reviews += reviews;
      load.bytes += bytes;
    }
    this.#free.reviews -= reviews;
    this.#free.bytes -= bytes;
    if (ofUser.reviews + ofUser.bytes > 0) this.#ofUser.set(user, ofUser);
    else this.#ofUser.delete(user);
  }
}

// The API server writes `userInfo` before the objects, and escapes every quote in a name. So the first key that this
// pattern finds is the API server's own, whatever a tenant has put in a name or an object.
const userOrObject = /"userInfo":\{"username":"((?:[^"\\]|\\.)*)"|"(?:objects?|oldObject|options)":/;
const serviceAccountsOfNamespace = /^system:serviceaccount:[^:]*:/;

/**
 * Whose share a review uses. The ServiceAccounts of a namespace count as one user, since a tenant can make any number.
 * So do all the requests that name nobody, such as conversions. This decides who waits, and never a verdict.
 */
export function userOf(head: string): string {
  const username = userOrObject.exec(head.slice(0, headBytes))?.[1] ?? "";
  return serviceAccountsOfNamespace.exec(username)?.[0] ?? username;
}

/** How long the API server says that it will wait, as in `?timeout=5s`. */
function timeoutOf(query: unknown): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)(m?s)$/.exec(String((query as { timeout?: string }).timeout)) ?? [];
  return Math.min(Number(count) * (unit === "s" ? 1000 : 1) || defaultTimeoutMs, 30_000);
}

function tooMany(): Error {
  return httpError(429, "too many reviews in flight; try again");
}

export function httpError(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode });
}
