import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { parseJson, stringifyJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { pause, within } from "../base/timing.ts";
import { ApiError, refusal } from "./api-error.ts";
import type { Credentials, Login } from "./credentials.ts";
import { agentFor } from "./proxy.ts";
import { retryDelayMs } from "./retries.ts";

export interface Call {
  /** Names the call in errors: "get Secret team/keys". */
  action: string;
  path: string;
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** For the whole call, waiting for a connection and reading the body included. */
  timeoutMs?: number;
  signal?: AbortSignal | undefined;
  /** Gets the headers of each answer, a refusal included. */
  onHeaders?(headers: IncomingHttpHeaders): void;
}

const defaultTimeoutMs = 15_000;
const attemptsAfterReset = 3;
/** A caller that gives up on a call after this long has probably met a dead connection. */
const deadConnectionAfterMs = 3000;

/** HTTP calls to the API server over a bounded pool of kept-alive connections. */
export class Transport {
  readonly #credentials: Credentials;
  readonly #agent: http.Agent;
  readonly #onUnanswered: () => void;
  readonly #rbacAdvice: string | undefined;

  /** `onUnanswered` is called when a call goes unanswered. The connections of other pools are then probably dead too. */
  constructor(credentials: Credentials, maxSockets: number, onUnanswered?: () => void, rbacAdvice?: string) {
    this.#rbacAdvice = rbacAdvice;
    this.#credentials = credentials;
    this.#onUnanswered = onUnanswered ?? (() => this.dropIdleConnections());
    // The API server closes a connection that is idle for 90 s. Closing ours sooner avoids a race with a new request.
    this.#agent = agentFor(credentials.server, credentials.proxy, { keepAlive: true, maxSockets, timeout: 60_000 });
  }

  /** Gives up on an answer that is longer than `maxBytes`, and then has no `value`. */
  async json<T>(call: Call, maxBytes = Infinity): Promise<{ value?: T; bytes: number }> {
    const response: AsyncIterable<Buffer> = await this.open(call);
    const chunks: Buffer[] = [];
    let bytes = 0;
    try {
      for await (const chunk of response) {
        if ((bytes += chunk.length) > maxBytes) return { bytes };
        chunks.push(chunk);
      }
      return { value: parseJson(Buffer.concat(chunks).toString()) as T, bytes };
    } catch (cause) {
      throw this.unreachable(call, cause);
    }
  }

  /** Resolves once a successful answer has begun. The caller reads it to its end, or destroys it. */
  async open(call: Call): Promise<IncomingMessage> {
    const isWrite = (call.method ?? "GET") !== "GET";
    let deadline: number | undefined;
    let isRenewed = false;
    for (let attempts = 1; ; attempts++) {
      const { login } = this.#credentials;
      const options = await this.#optionsFor(call, login);
      deadline ??= performance.now() + (call.timeoutMs ?? defaultTimeoutMs);
      const response = await this.#send(call, options).catch((cause: unknown) => {
        // The server may close a pooled connection just as we use it. Only reads are safe to send twice.
        const wasReset = ["ECONNRESET", "EPIPE"].includes((cause as NodeJS.ErrnoException).code ?? "");
        if (!wasReset || isWrite || attempts >= attemptsAfterReset) throw this.unreachable(call, cause);
        this.dropIdleConnections();
      });
      if (!response) continue;
      call.onHeaders?.(response.headers);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const body = await text(response).catch(() => "");
      if (status === 401 && !isRenewed) {
        isRenewed = true;
        this.#credentials.renew(login);
        continue;
      }
      const retryAfter = response.headers["retry-after"];
      const remainingMs = deadline - performance.now();
      const delayMs = !isWatch(call) && retryDelayMs({ status, retryAfter, isWrite, attempts, remainingMs });
      if (!delayMs) throw refusal(call.action, response, body, this.#rbacAdvice);
      await pause(delayMs, call.signal);
    }
  }

  unreachable(call: Call, cause: unknown, lack = "no answer from"): ApiError {
    const message = `${call.action}: ${lack} ${this.#credentials.server.origin} (${messageOf(cause)})`;
    return new ApiError(message, { status: 0, reason: "Unreachable", cause });
  }

  dropIdleConnections(): void {
    for (const sockets of Object.values(this.#agent.freeSockets)) sockets?.forEach((socket) => socket.destroy());
  }

  /** Also ends a login in progress, so pools that share credentials must close together. */
  close(): void {
    this.#credentials.close();
    this.#agent.destroy();
  }

  // A login can take a person minutes, so it is not counted against the call's timeout.
  async #optionsFor(call: Call, login: Login): Promise<RequestOptions> {
    try {
      const options = unlessAborted(login(), call.signal);
      const late = (): Error => new Error("the credential plugin is still running");
      return await (isWatch(call) ? within(defaultTimeoutMs, options, late) : options);
    } catch (cause) {
      throw this.unreachable(call, cause, call.signal?.aborted ? undefined : "no credentials for");
    }
  }

  async #send(call: Call, options: RequestOptions): Promise<IncomingMessage> {
    const timeoutMs = call.timeoutMs ?? defaultTimeoutMs;
    call.signal?.throwIfAborted();
    const { server } = this.#credentials;
    const given = Object.entries(call.query ?? {}).filter(([, value]) => value);
    const query = new URLSearchParams(given as [string, string][]).toString();
    const body = call.body === undefined ? undefined : Buffer.from(stringifyJson(call.body));
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders),
      accept: call.accept ?? "application/json",
      "user-agent": "kube-gatehouse",
      ...(body && { "content-type": call.contentType ?? "application/json", "content-length": body.length }),
    };
    const sent = performance.now();
    return new Promise((resolve, reject) => {
      const request = (server.protocol === "http:" ? http : https).request(server, {
        ...options,
        agent: this.#agent,
        method: call.method ?? "GET",
        path: `${server.pathname.replace(/\/$/, "")}${call.path}${query && `?${query}`}`,
        headers,
      });
      let response: IncomingMessage | undefined;
      const fail = (error: Error): void => {
        reject(error);
        (response ?? request).destroy(error);
      };
      const abort = (): void => {
        const waitedMs = performance.now() - sent;
        const seemsDead = !response && waitedMs > deadConnectionAfterMs;
        if (seemsDead) this.#onUnanswered();
        fail(new Error(seemsDead ? `gave up after ${Math.round(waitedMs / 1000)} s` : "cancelled"));
      };
      const timer = setTimeout(() => {
        this.#onUnanswered();
        fail(new Error(`timed out after ${timeoutMs / 1000} s`));
      }, timeoutMs).unref();
      call.signal?.addEventListener("abort", abort);
      request.on("close", () => {
        clearTimeout(timer);
        call.signal?.removeEventListener("abort", abort);
      });
      request.on("error", reject);
      request.on("response", (answer) => resolve((response = answer)));
      request.end(body);
    });
  }
}

// A cache is trusted until its watch fails, so a watch must fail promptly. The cache does its own retrying.
function isWatch(call: Call): boolean {
  return call.query?.["watch"] !== undefined;
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error("cancelled"));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
