/** A call that the API server has turned away, with the answer's status and `Retry-After` header. */
export interface TurnedAway {
  status: number;
  retryAfter: string | undefined;
  isWrite: boolean;
  attempts: number;
  /** What remains of the call's timeout. */
  remainingMs: number;
}

/** A call gets the least attempts however long the waits are. The most is kubectl's: ten retries. */
const attemptLimits = { least: 3, most: 11 };
const longestWaitMs = 60_000;
const unaskedWaitMs = 250;

/** How long to wait before sending the call again, or undefined when its error stands. */
export function retryDelayMs({
  status,
  retryAfter = "",
  isWrite,
  attempts,
  remainingMs,
}: TurnedAway): number | undefined {
  const isAsked = /^\d+$/.test(retryAfter);
  // A 429 or a 503 comes before the server does any work. After any other 5xx, a write may have been stored.
  const isRetryable = status === 429 || (isAsked && (status === 503 || (status >= 500 && !isWrite)));
  const waitMs = Math.min(longestWaitMs, (isAsked && Number(retryAfter) * 1000) || unaskedWaitMs);
  const limit = isAsked && waitMs < remainingMs ? attemptLimits.most : attemptLimits.least;
  return isRetryable && attempts < limit ? waitMs : undefined;
}
