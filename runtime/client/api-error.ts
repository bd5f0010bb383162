import type { IncomingMessage } from "node:http";
import { isJsonObject, jsonObjectIn } from "../base/json.ts";

/**
 * A failed call to the API server. The message names the call and the cause.
 * @example if (error instanceof ApiError && error.reason === "Conflict") return { requeueAfterMs: 0 };
 */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** The HTTP status, or 0 when no answer came. */
  readonly status: number;
  /** Kubernetes' reason, such as `Conflict` or `Invalid`; or `Unreachable`; or `KindNotInstalled`. */
  readonly reason: string;
  /** How long the server asked us to wait, or 0. */
  readonly retryAfterMs: number;

  constructor(message: string, details: { status: number; reason: string; retryAfterMs?: number; cause?: unknown }) {
    super(message, { cause: details.cause });
    this.status = details.status;
    this.reason = details.reason;
    this.retryAfterMs = details.retryAfterMs ?? 0;
  }
}

export function hasReason(error: unknown, ...reasons: string[]): error is ApiError {
  return error instanceof ApiError && reasons.includes(error.reason);
}

/** For `.catch`: turns the given outcomes into `undefined`. */
export function tolerate(...reasons: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasReason(error, ...reasons)) throw error;
    return undefined;
  };
}

export function refusal(action: string, response: IncomingMessage, body: string, rbacAdvice?: string): ApiError {
  const { statusCode: status = 0, headers } = response;
  const { message, reason, details } = jsonObjectIn(body) ?? {};
  // A missing object is answered with its name; a missing resource is not.
  if (status === 404 && !(isJsonObject(details) && details["name"])) {
    return new ApiError(`${action}: this kind is not installed in the cluster`, { status, reason: "KindNotInstalled" });
  }
  const cause = typeof message === "string" ? message : `HTTP ${status} ${body.slice(0, 200)}`;
  // Every authorizer's refusal is worded in this way. A webhook's own 403 is not.
  const advice = rbacAdvice && /is forbidden: User "[^"]*" cannot /.test(cause) ? `; ${rbacAdvice}` : "";
  return new ApiError(`${action}: ${cause}${advice}`, {
    status,
    reason: typeof reason === "string" ? reason : "Unknown",
    retryAfterMs: Math.min(60, Number(headers["retry-after"]) || 0) * 1000,
  });
}
