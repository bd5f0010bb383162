/** A call that the API server has refused, with the answer's status and `Retry-After` header. */
export interface RefusedCall {
  status: number;
  retryAfter: string | undefined;
  isWrite: boolean;
  attempts: number;
  /** What remains of the call's timeout. */
  remainingMs: number;
}

const usualAttempts = 3;
/** While the server names waits that fit in the call's timeout, we retry ten times, as kubectl does. */
const attemptsWithRetryAfter = 11;
const longestWaitMs = 60_000;
const defaultWaitMs = 250;

/** How long to wait before sending the call again, or undefined when its error stands. */
export function retryDelayMs(call: RefusedCall): number | undefined {
  const { status, retryAfter = "", isWrite, attempts, remainingMs } = call;
  const hasRetryAfter = /^\d+$/.test(retryAfter);
  // A 429 or a 503 comes before the server does any work. After any other 5xx, a write may have been stored.
  const isRetryable = status === 429 || (hasRetryAfter && (status === 503 || (status >= 500 && !isWrite)));
  const waitMs = Math.min(longestWaitMs, (hasRetryAfter && Number(retryAfter) * 1000) || defaultWaitMs);
  const limit = hasRetryAfter && waitMs < remainingMs ? attemptsWithRetryAfter : usualAttempts;
  return isRetryable && attempts < limit ? waitMs : undefined;
}
