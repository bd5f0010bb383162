import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { parseJson, stringifyJson } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { pause, within } from "../base/timing.ts";
import { ApiError, refusal } from "./api-error.ts";
import type { Credentials } from "./credentials.ts";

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
}

const defaultTimeoutMs = 15_000;
const maxAttempts = 3;
/** A caller that gives up on a call after this long has probably met a dead connection. */
const suspectAfterMs = 3000;

/** HTTP calls to the API server over a bounded pool of kept-alive connections. */
export class Transport {
  readonly #credentials: Credentials;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #onSilence: () => void;

  /** `onSilence` is called when a call has gone unanswered: whatever silenced it has probably silenced other pools. */
  constructor(credentials: Credentials, maxSockets: number, onSilence = (): void => this.dropIdleConnections()) {
    this.#credentials = credentials;
    this.#onSilence = onSilence;
    this.#protocol = credentials.server.protocol === "http:" ? http : https;
    // Idle connections go before the API server's own 90 s limit could close one under a request.
    this.#agent = new this.#protocol.Agent({ keepAlive: true, maxSockets, timeout: 60_000 });
  }

  async json<T>(call: Call): Promise<T> {
    const response = await this.open(call);
    try {
      return parseJson(await readBody(response)) as T;
    } catch (cause) {
      throw this.unreachable(call, cause);
    }
  }

  /** Resolves once a successful answer has begun. The caller reads it to its end, or destroys it. */
  async open(call: Call): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.#send(call).catch((cause: unknown) => {
        // The server may close a pooled connection just as we use it. Only reads are safe to send twice.
        const wasReset = ["ECONNRESET", "EPIPE"].includes((cause as NodeJS.ErrnoException).code ?? "");
        if (!wasReset || call.method || attempt >= maxAttempts) throw this.unreachable(call, cause);
        this.dropIdleConnections();
      });
      if (!response) continue;
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const body = await readBody(response).catch(() => "");
      const error = refusal(call.action, status, body, response.headers["retry-after"]);
      if (status === 401 && attempt === 1) await this.#credentials.reload();
      else if (status === 429 && attempt < maxAttempts) await pause(error.retryAfterMs || 250, call.signal);
      else throw error;
    }
  }

  unreachable(call: Call, cause: unknown): ApiError {
    const message = `${call.action}: no answer from ${this.#credentials.server.origin} (${messageOf(cause)})`;
    return new ApiError(message, { status: 0, reason: "Unreachable", cause });
  }

  dropIdleConnections(): void {
    for (const sockets of Object.values(this.#agent.freeSockets)) sockets?.forEach((socket) => socket.destroy());
  }

  close(): void {
    this.#agent.destroy();
  }

  async #send(call: Call): Promise<IncomingMessage> {
    const timeoutMs = call.timeoutMs ?? defaultTimeoutMs;
    const noCredentials = (): Error => new Error("the kubeconfig's credential plugin did not finish");
    const options = await within(timeoutMs, this.#credentials.requestOptions(), noCredentials);
    call.signal?.throwIfAborted();
    const { server } = this.#credentials;
    const query = new URLSearchParams(Object.entries(call.query ?? {}).filter(isSet)).toString();
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders),
      accept: call.accept ?? "application/json",
      "user-agent": "kube-gatehouse",
      ...(call.body !== undefined && { "content-type": call.contentType ?? "application/json" }),
    };
    const body = call.body === undefined ? undefined : Buffer.from(stringifyJson(call.body));
    const sent = performance.now();
    return new Promise((resolve, reject) => {
      const request = this.#protocol.request(server, {
        agent: this.#agent,
        ...options,
        method: call.method ?? "GET",
        path: `${server.pathname.replace(/\/$/, "")}${call.path}${query && `?${query}`}`,
        headers: body ? { ...headers, "content-length": body.length } : headers,
      });
      let response: IncomingMessage | undefined;
      const fail = (error: Error): void => {
        reject(error);
        (response ?? request).destroy(error);
      };
      const abort = (): void => {
        const waitedMs = performance.now() - sent;
        const isSuspect = !response && waitedMs > suspectAfterMs;
        if (isSuspect) this.#onSilence();
        fail(new Error(isSuspect ? `gave up after ${Math.round(waitedMs / 1000)} s` : "cancelled"));
      };
      const timer = setTimeout(() => {
        this.#onSilence();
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

function isSet(entry: [string, string | undefined]): entry is [string, string] {
  return Boolean(entry[1]);
}

function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("error", reject);
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
  });
}
