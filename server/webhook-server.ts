import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { KeyPair } from "../certs/x509.ts";
import { RuleError } from "../runtime/admission/context.ts";
import { Deadline } from "../runtime/admission/deadline.ts";
import { LookupError } from "../runtime/lookups/lookups.ts";
import { MalformedReview } from "../runtime/admission/review.ts";
import { messageOf, printable } from "../runtime/base/text.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { MetricsRegistry } from "../runtime/telemetry/metrics.ts";
import { Batcher } from "./batcher.ts";
import { InFlight } from "./in-flight.ts";
import { close, listen } from "./listen.ts";
import { parseBody, readBody } from "./review-body.ts";
import { senderOf } from "./sender.ts";
import { RouteMetrics } from "./webhook-metrics.ts";

export interface Route {
  path: string;
  /** Takes the parsed body, and gives the reply's. */
  answer: (body: unknown, deadline: Deadline) => Promise<string>;
  maxBodyBytes?: number;
  /** For requests that name no user: the sender that they all count as. */
  sender?: string;
}

const mebibyte = 1024 * 1024;
/** An update's review holds two objects of up to 3 MiB. */
const maxReviewBytes = 7 * mebibyte;
export const maxBytesInFlight = 32 * mebibyte;
const defaultTimeoutMs = 10_000;
const jsonType = /^application\/json\s*(?:;|$)/i;

/** The TLS listener that the API server calls. It knows limits, deadlines and draining, and nothing of verdicts. */
export class WebhookServer {
  readonly #server: Server;
  readonly #routes: ReadonlyMap<string, { route: Route; metrics: RouteMetrics }>;
  readonly #batcher = new Batcher<string>();
  readonly #log: Logger;
  readonly #inFlight: InFlight;
  #draining = false;

  constructor(
    leaf: KeyPair,
    routes: readonly Route[],
    { maxInFlight, log, metrics }: { maxInFlight: number; log: Logger; metrics: MetricsRegistry },
  ) {
    this.#log = log;
    this.#inFlight = new InFlight({ reviews: maxInFlight, bytes: maxBytesInFlight });
    this.#routes = new Map(
      routes.map((route) => [route.path, { route, metrics: new RouteMetrics(metrics, route.path) }]),
    );
    // A caller that never finishes its request must not hold a place in flight for long.
    const limits = { connectionsCheckingInterval: 5000, requestTimeout: 30_000 };
    this.#server = createServer({ ...leaf, ...limits }, (request, response) => this.#dispatch(request, response));
    // Go's client keeps an idle connection for 90 s, and must be the one to close it. `timeout` does that with one timer
    // a connection, where `keepAliveTimeout` would make a new one for every request.
    this.#server.timeout = 120_000;
    this.#server.keepAliveTimeout = 0;
  }

  listen(host: string | undefined, port: number): Promise<number> {
    return listen(this.#server, host, port, "--webhooks-port");
  }

  useCertificate(leaf: KeyPair): void {
    this.#server.setSecureContext(leaf);
  }

  /** Goes on answering, but tells each caller to make its next connection elsewhere. */
  drain(): void {
    this.#draining = true;
  }

  close(): Promise<void> {
    this.drain();
    return close(this.#server, defaultTimeoutMs);
  }

  #dispatch(request: IncomingMessage, response: ServerResponse): void {
    const [path = "", query] = (request.url ?? "").split("?", 2);
    const served = request.method === "POST" ? this.#routes.get(path) : undefined;
    if (!served) return this.#refuse(response, 404, "no webhook is served for this method and path");
    const { route, metrics } = served;
    const began = performance.now();
    metrics.inFlight++;
    response.on("close", () => {
      metrics.inFlight--;
      // 499 is the customary code for a caller that hung up first.
      metrics.answered(response.writableEnded ? response.statusCode : 499, performance.now() - began);
    });
    if (jsonType.test(request.headers["content-type"] ?? "")) this.#receive(route, timeoutOf(query), request, response);
    else this.#refuse(response, 415, "the content type must be application/json");
  }

  #receive(route: Route, timeoutMs: number, request: IncomingMessage, response: ServerResponse): void {
    const { maxBodyBytes = maxReviewBytes } = route;
    const bytes = Number(request.headers["content-length"] ?? maxReviewBytes);
    if (bytes > maxBodyBytes) return this.#refuseTooLarge(request, response, maxBodyBytes);
    let sender: string;
    readBody(request, maxBodyBytes, {
      tooLarge: () => this.#refuseTooLarge(request, response, maxBodyBytes),
      accepts: (head) => {
        if (response.closed) return false;
        sender = route.sender ?? senderOf(head);
        const hasPlace = this.#inFlight.enter(sender, bytes);
        if (hasPlace) response.on("close", () => this.#inFlight.leave(sender, bytes));
        else this.#shed(response);
        return hasPlace;
      },
      receive: (body) => {
        const deadline = new Deadline(timeoutMs);
        this.#batcher.add({
          sender,
          bytes: body.length,
          arrived: deadline.began,
          timeoutMs: deadline.timeoutMs,
          // A caller that has hung up has given back its place in flight, so its review must cost nothing more.
          run: async () => (response.closed ? "" : await route.answer(parseBody(body), deadline)),
          expire: () => deadline.expire(),
          succeed: (answer) => this.#send(response, 200, "application/json; charset=utf-8", answer),
          fail: (error) => this.#fail(error, route, response),
          shed: () => this.#shed(response),
        });
      },
    });
  }

  // Only an HTTP error lets failurePolicy decide.
  #fail(error: unknown, { path }: Route, response: ServerResponse): void {
    if (error instanceof MalformedReview) return this.#refuse(response, 400, error.message);
    // The reviewer has already logged the stack of a rule that threw.
    const isExplained = error instanceof RuleError || error instanceof LookupError;
    const cause = isExplained ? { rule: (error as Partial<RuleError>).rule, error: error.message } : { err: error };
    this.#log.error({ webhook: path, ...cause }, "could not reach a verdict");
    this.#refuse(response, 500, messageOf(error));
  }

  #shed(response: ServerResponse): void {
    this.#refuse(response.setHeader("retry-after", "1"), 429, "too many reviews in flight; try again");
  }

  // The reply waits for the end of the body, since a caller that is still sending may see only a broken pipe.
  #refuseTooLarge(request: IncomingMessage, response: ServerResponse, maxBytes: number): void {
    const message = `the body is over the limit of ${maxBytes / mebibyte} MiB`;
    request.resume().on("end", () => this.#refuse(response, 413, message));
  }

  // The API server shows its user the text of a 500, but hides that of a 400 or a 413 unless it is in a Status.
  #refuse(response: ServerResponse, code: number, cause: string): void {
    const message = printable(cause, 2000);
    if (code !== 400 && code !== 413) return this.#send(response, code, "text/plain; charset=utf-8", `${message}\n`);
    const status = { apiVersion: "v1", kind: "Status", status: "Failure", code, message };
    this.#send(response, code, "application/json; charset=utf-8", JSON.stringify(status));
  }

  #send(response: ServerResponse, code: number, type: string, body: string): void {
    if (this.#draining) response.setHeader("connection", "close");
    response.writeHead(code, { "content-type": type, "content-length": Buffer.byteLength(body) }).end(body);
  }
}

function timeoutOf(query: string | undefined): number {
  const match = query ? /(?:^|&)timeout=(\d+(?:\.\d+)?)(m?s)(?:&|$)/.exec(query) : null;
  const timeoutMs = match ? Number(match[1]) * (match[2] === "s" ? 1000 : 1) : 0;
  return timeoutMs > 0 ? Math.min(timeoutMs, 30_000) : defaultTimeoutMs;
}
