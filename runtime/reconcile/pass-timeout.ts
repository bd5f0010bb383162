import { setMaxListeners } from "node:events";
import { longestTimerMs } from "../base/timing.ts";
import type { Logger } from "../telemetry/logger.ts";

/** A controller with no `timeoutMs` may have passes that are meant to be long, so these are reported and left to run. */
const reportAfterMs = 60_000;
/** How long a pass gets to notice that it was aborted, before its worker moves on without it. */
const graceMs = 1000;

interface PassTimeout {
  timeoutMs: number | undefined;
  /** Aborts when the controller stops. */
  signal: AbortSignal;
  log: Logger;
  onTimeout: () => void;
}

/** A pass that ran out of time, whatever it went on to return or throw. */
export class PassTimedOut extends Error {
  override readonly name = "TimeoutError";
}

/**
 * Runs a pass under its controller's timeout. After a timeout this rejects with `PassTimedOut`, and a pass that
 * ignores its signal may still be running: the caller must not start another over the same object until it settles.
 */
export async function withPassTimeout<T>(timeout: PassTimeout, pass: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { timeoutMs, signal, log, onTimeout } = timeout;
  if (timeoutMs === undefined) {
    const timer = setTimeout(() => {
      onTimeout();
      log.warn({ runningMs: reportAfterMs }, "a pass is still running; set the controller's timeoutMs to abort it");
    }, reportAfterMs).unref();
    return pass(signal).finally(() => clearTimeout(timer));
  }

  const own = new AbortController();
  setMaxListeners(0, own.signal);
  const abort = (): void => own.abort();
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  let late: PassTimedOut | undefined;
  let timer: NodeJS.Timeout | undefined;
  const givenUp = new Promise<never>((_, reject) => {
    const expire = (): void => {
      late = new PassTimedOut(`the pass timed out after ${timeoutMs} ms`);
      onTimeout();
      own.abort(late);
      timer = setTimeout(() => {
        log.error("a pass is ignoring its signal; its object is not reconciled again until it returns");
        reject(late);
      }, graceMs).unref();
    };
    timer = setTimeout(expire, Math.min(timeoutMs, longestTimerMs)).unref();
  });
  return Promise.race([pass(own.signal), givenUp]).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    abort();
    if (late) throw late;
  });
}
