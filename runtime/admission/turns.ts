import { setImmediate as afterPendingIo } from "node:timers/promises";
import type { Reader } from "../kube/reader.ts";

// The one queue for the event loop. Users take turns, so that one user's flood or costly objects delay mostly that user.

/** A piece of work that belongs to a user. */
export interface Ticket {
  user: string;
  /** On the `performance.now()` clock. A user's oldest work goes first, so that what has begun is finished. */
  arrived: number;
  /** The work's deadline, if it has one. Making a signal is costly on Node 20, so read it only before a real wait. */
  readonly signal?: AbortSignal;
}

interface Waiter {
  arrived: number;
  bytes: number;
  start: () => void;
}

/** After this long, waiting requests are read, and long work is asked to give way. */
const sliceMs = 2;
/** Small reviews begin together, up to this many bytes. Each step then runs many times in a row, which is much faster. */
const bytesAtOnce = 48 * 1024;
/** Each review that joins a turn lengthens its slice by this much, or an ordinary batch would always be broken up. */
const joinedMs = 0.4;
/** In the order in which the users are served next. */
const waiting = new Map<string, Waiter[]>();
/**
 * One step, such as a costly expression, cannot be interrupted, and a write needs several turns of the event loop. So
 * while others are writing too, a user whose turn took this long then rests for as long again.
 */
const costlyMs = 10;
const resting = new Map<string, Waiter[]>();
let lastChangeOfUser = -Infinity;
let sliceEnds = 0;
let isServing = false;
let lastUser = "";

/**
 * Resolves when it is this work's turn, which lasts until the work next waits for I/O or gives way. Give `bytes` if the
 * work's cost until then follows from its size. Other work has its turn alone.
 */
export function takeTurn({ user, arrived }: Ticket, bytes = Infinity): Promise<void> {
  return new Promise((start) => {
    const line = waiting.get(user) ?? resting.get(user) ?? [];
    line.splice(line.findLastIndex((earlier) => earlier.arrived <= arrived) + 1, 0, { arrived, bytes, start });
    if (!resting.has(user)) queue(user, line);
  });
}

function queue(user: string, line: Waiter[]): void {
  if (line.length > 0) waiting.set(user, line);
  if (!isServing) void serve();
}

function rest(user: string, ms: number): void {
  const line = waiting.get(user) ?? [];
  waiting.delete(user);
  resting.set(user, line);
  setTimeout(() => resting.delete(user) && queue(user, line), ms);
}

/**
 * Await it between the steps of long work. Once the work has held the event loop for 2 ms, other users' reviews go first.
 * Pass a rule's reader, so that the time counts against the user who asked. It then throws once the review is over.
 * @example for (const object of thousands) { await giveWay(cluster); examine(object); }
 */
export async function giveWay(cluster?: Reader): Promise<void> {
  if (!isSliceOver()) return;
  const { ticket = { user: "background", arrived: performance.now() } } = (cluster ?? {}) as { ticket?: Ticket };
  await takeTurn(ticket);
  ticket.signal?.throwIfAborted();
}

/**
 * Settles as `work` does, or resolves to nothing just after the ticket's deadline. The moment between lets work that
 * watches the same signal end first, with its own account of what was late.
 */
export function untilDeadline<T>(work: Promise<T>, ticket: Ticket | undefined): Promise<T | undefined> {
  if (!ticket) return work;
  return new Promise((resolve, reject) => {
    const giveUp = (): void => void setImmediate(resolve, undefined);
    // Most work is over within its turn.
    const watching = setImmediate(() => {
      if (ticket.signal?.aborted) giveUp();
      else ticket.signal?.addEventListener("abort", giveUp);
    });
    work.then((value) => {
      clearImmediate(watching);
      resolve(value);
    }, reject);
  });
}

export function isSliceOver(): boolean {
  return performance.now() > sliceEnds;
}

async function serve(): Promise<void> {
  isServing = true;
  while (waiting.size > 0) {
    await afterPendingIo();
    sliceEnds = performance.now() + sliceMs;
    do {
      const began = performance.now();
      const user = startNext();
      // Node runs a tick after all the promise callbacks that are ready, which is when the turn is over.
      await new Promise((resolve) => process.nextTick(resolve));
      const tookMs = performance.now() - began;
      if (user !== undefined && tookMs > costlyMs && began - lastChangeOfUser < 2000) rest(user, tookMs);
    } while (waiting.size > 0 && !isSliceOver());
  }
  isServing = false;
}

/** Gives the user whose work it started, unless there were several. */
function startNext(): string | undefined {
  const users = new Set<string>();
  for (let room = bytesAtOnce; room > 0 && waiting.size > 0;) {
    // The last user goes to the back only now, behind those whose requests arrived during its turn.
    const again = waiting.size > 1 && waiting.get(lastUser);
    if (again && waiting.delete(lastUser)) waiting.set(lastUser, again);
    const [user, line] = waiting.entries().next().value as [string, [Waiter]];
    if (line[0].bytes > room && room < bytesAtOnce) break;
    if (room < bytesAtOnce) sliceEnds += joinedMs;
    room -= line[0].bytes;
    line.shift()?.start();
    if (!line[0]) waiting.delete(user);
    if (user !== lastUser) lastChangeOfUser = performance.now();
    users.add((lastUser = user));
  }
  return users.size === 1 ? lastUser : undefined;
}
