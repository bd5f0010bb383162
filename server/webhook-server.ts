import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Server } from "node:https";
import type { KeyPair } from "../certs/x509.ts";
import { RuleError } from "../runtime/admission/context.ts";
import { Deadline } from "../runtime/admission/deadline.ts";
import { LookupError } from "../runtime/admission/lookups.ts";
import { MalformedReview } from "../runtime/admission/review.ts";
import { parseJson } from "../runtime/base/json.ts";
import { messageOf, printable } from "../runtime/base/text.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { MetricsRegistry } from "../runtime/telemetry/metrics.ts";
import { Batcher } from "./batcher.ts";
import { close, listen } from "./listen.ts";
import { RouteMetrics } from "./webhook-metrics.ts";

export interface Route {
  path: string;
  /** Takes the parsed body, and gives the reply's. */
  answer: (body: unknown, deadline: Deadline) => Promise<string>;
  maxBodyBytes?: number;
}

const mebibyte = 1024 * 1024;
/** An update's review holds two objects of up to 3 MiB. */
const maxReviewBytes = 7 * mebibyte;
export const maxBytesInFlight = 32 * mebibyte;
const maxDepth = 128;
const defaultTimeoutMs = 10_000;

/** The TLS listener that the API server calls. It knows limits, deadlines and draining, and nothing of verdicts. */
export class WebhookServer {
  readonly #app: FastifyInstance<Server>;
  readonly #batcher = new Batcher<string>();
  readonly #log: Logger;
  readonly #maxInFlight: number;
  #inFlight = 0;
  #bytesInFlight = 0;
  #draining = false;

  constructor(
    leaf: KeyPair,
    routes: readonly Route[],
    parts: { maxInFlight: number; log: Logger; metrics: MetricsRegistry },
  ) {
    this.#log = parts.log;
    this.#maxInFlight = parts.maxInFlight;
    this.#app = Fastify({
      // A caller that never finishes its request must not hold a place in flight for long.
      https: { ...leaf, connectionsCheckingInterval: 5000, requestTimeout: 30_000 },
      requestTimeout: 30_000,
      // Go's client keeps an idle connection for 90 s, and must be the one to close it.
      keepAliveTimeout: 120_000,
      routerOptions: { querystringParser: (query) => ({ query }) },
    });
    // Fastify's own parser refuses a key named __proto__, which is a legal Terraform variable.
    this.#app.removeAllContentTypeParsers();
    this.#app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, body, done) =>
      done(null, body),
    );
    this.#app.setErrorHandler((error, request, reply) => this.#fail(error, request, reply));
    this.#app.setNotFoundHandler((_request, reply) =>
      this.#refuse(reply, 404, "no webhook is served for this method and path"),
    );
    for (const route of routes) this.#add(route, new RouteMetrics(parts.metrics, route.path));
  }

  async listen(host: string | undefined, port: number): Promise<number> {
    await this.#app.ready();
    return listen(this.#app.server, host, port, "--webhooks-port");
  }

  useCertificate(leaf: KeyPair): void {
    this.#app.server.setSecureContext(leaf);
  }

  /** Goes on answering, but tells each caller to make its next connection elsewhere. */
  drain(): void {
    this.#draining = true;
  }

  close(): Promise<void> {
    this.drain();
    return close(this.#app.server, defaultTimeoutMs);
  }

  #add({ path, answer, maxBodyBytes = maxReviewBytes }: Route, metrics: RouteMetrics): void {
    this.#app.route({
      method: "POST",
      url: path,
      bodyLimit: maxBodyBytes,
      // Before the body is read, so that a refusal costs no memory.
      onRequest: (request, reply, done) => {
        const bytes = Math.min(maxBodyBytes, Number(request.headers["content-length"] ?? maxReviewBytes));
        if (this.#inFlight >= this.#maxInFlight || this.#bytesInFlight + bytes > maxBytesInFlight) {
          metrics.answered(429, 0);
          return this.#refuse(reply.header("retry-after", "1"), 429, "too many reviews in flight; try again");
        }
        this.#track(bytes, reply, metrics);
        done();
      },
      handler: (request, reply) => {
        const deadline = new Deadline(timeoutOf((request.query as { query?: string }).query));
        this.#batcher.add({
          timeoutMs: deadline.timeoutMs,
          run: async () => answer(parseBody(request.body), deadline),
          expire: () => deadline.expire(),
          succeed: (body) => this.#send(reply, "application/json; charset=utf-8", body),
          fail: (error) => this.#fail(error, request, reply),
        });
      },
    });
  }

  #track(bytes: number, { raw }: FastifyReply, metrics: RouteMetrics): void {
    const began = performance.now();
    this.#inFlight++;
    this.#bytesInFlight += bytes;
    metrics.inFlight++;
    raw.on("close", () => {
      this.#inFlight--;
      this.#bytesInFlight -= bytes;
      metrics.inFlight--;
      // 499 is the customary code for a caller that hung up first.
      metrics.answered(raw.writableEnded ? raw.statusCode : 499, performance.now() - began);
    });
  }

  // Only an HTTP error lets failurePolicy decide. The API server shows the body of a 500 to the user if it is text.
  #fail(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const { code, statusCode = 500 } = error instanceof Error ? (error as Partial<FastifyError>) : {};
    if (error instanceof MalformedReview) return this.#refuse(reply, 400, error.message);
    if (code === "FST_ERR_CTP_INVALID_MEDIA_TYPE")
      return this.#refuse(reply, 415, "the content type must be application/json");
    if (code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      return this.#refuse(reply, 413, `the body is over the limit of ${request.routeOptions.bodyLimit / mebibyte} MiB`);
    }
    if (request.body === undefined && statusCode < 500) return this.#refuse(reply, statusCode, messageOf(error));
    // The reviewer has already logged the stack of a rule that threw.
    const isExplained = error instanceof RuleError || error instanceof LookupError;
    const cause = isExplained ? { rule: (error as Partial<RuleError>).rule, error: error.message } : { err: error };
    this.#log.error({ webhook: request.routeOptions.url, ...cause }, "could not reach a verdict");
    this.#refuse(reply, 500, messageOf(error));
  }

  #refuse(reply: FastifyReply, status: number, message: string): void {
    this.#send(reply.code(status), "text/plain; charset=utf-8", `${printable(message, 2000)}\n`);
  }

  #send(reply: FastifyReply, type: string, body: string): void {
    if (this.#draining) reply.header("connection", "close");
    reply.header("content-type", type).send(body);
  }
}

function parseBody(body: unknown): unknown {
  if (!Buffer.isBuffer(body) || body.length === 0)
    throw new MalformedReview("the body is empty: send a review as application/json");
  try {
    return parseJson(body.toString(), maxDepth);
  } catch (error) {
    // V8's own message quotes the body, which may hold a Secret.
    const position = /at position \d+/.exec(messageOf(error))?.[0] ?? "";
    const problem = error instanceof RangeError ? error.message : `cut short or not valid JSON ${position}`;
    throw new MalformedReview(`the body is ${problem}`.trimEnd());
  }
}

function timeoutOf(query: string | undefined): number {
  const match = query ? /(?:^|&)timeout=(\d+(?:\.\d+)?)(m?s)(?:&|$)/.exec(query) : null;
  const timeoutMs = match ? Number(match[1]) * (match[2] === "s" ? 1000 : 1) : 0;
  return timeoutMs > 0 ? Math.min(timeoutMs, 30_000) : defaultTimeoutMs;
}
