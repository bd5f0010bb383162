import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import type { Server } from "node:https";
import type { KeyPair } from "../certs/x509.ts";
import { RuleError } from "../runtime/admission/context.ts";
import { Deadline } from "../runtime/admission/deadline.ts";
import { LookupError } from "../runtime/admission/lookups.ts";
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

/** The TLS listener that the API server calls. It knows limits, deadlines and draining, and nothing of verdicts. */
export class WebhookServer {
  readonly #app: FastifyInstance<Server>;
  readonly #batcher = new Batcher<string>();
  readonly #log: Logger;
  readonly #inFlight: InFlight;
  #draining = false;

  constructor(
    leaf: KeyPair,
    routes: readonly Route[],
    parts: { maxInFlight: number; log: Logger; metrics: MetricsRegistry },
  ) {
    this.#log = parts.log;
    this.#inFlight = new InFlight({ reviews: parts.maxInFlight, bytes: maxBytesInFlight });
    this.#app = Fastify({
      // A caller that never finishes its request must not hold a place in flight for long.
      https: { ...leaf, connectionsCheckingInterval: 5000, requestTimeout: 30_000 },
      requestTimeout: 30_000,
      // Go's client keeps an idle connection for 90 s, and must be the one to close it.
      keepAliveTimeout: 120_000,
      routerOptions: { querystringParser: (query) => ({ query }) },
    });
    // The routes read and parse their own bodies. Fastify's parser would refuse a key named __proto__, which is a legal
    // Terraform variable.
    this.#app.removeAllContentTypeParsers();
    this.#app.addContentTypeParser("application/json", (_request, _payload, done) => done(null, null));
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

  #add(route: Route, metrics: RouteMetrics): void {
    this.#app.route({
      method: "POST",
      url: route.path,
      onRequest: (_request, { raw }, done) => {
        const began = performance.now();
        metrics.inFlight++;
        raw.on("close", () => {
          metrics.inFlight--;
          // 499 is the customary code for a caller that hung up first.
          metrics.answered(raw.writableEnded ? raw.statusCode : 499, performance.now() - began);
        });
        done();
      },
      handler: (request, reply) => this.#receive(route, request, reply),
    });
  }

  #receive(route: Route, request: FastifyRequest, reply: FastifyReply): void {
    const { maxBodyBytes = maxReviewBytes } = route;
    const bytes = Number(request.raw.headers["content-length"] ?? maxReviewBytes);
    // The reply waits for the end of the body, since a caller that is still sending may see only a broken pipe.
    const tooLarge = (): void => {
      const message = `the body is over the limit of ${maxBodyBytes / mebibyte} MiB`;
      request.raw.resume().on("end", () => this.#refuse(reply, 413, message));
    };
    if (bytes > maxBodyBytes) return tooLarge();
    let sender: string;
    readBody(request.raw, maxBodyBytes, {
      tooLarge,
      accepts: (head) => {
        if (reply.raw.closed) return false;
        sender = route.sender ?? senderOf(head);
        const hasPlace = this.#inFlight.enter(sender, bytes);
        if (hasPlace) reply.raw.on("close", () => this.#inFlight.leave(sender, bytes));
        else this.#shed(reply);
        return hasPlace;
      },
      receive: (body) => {
        const deadline = new Deadline(timeoutOf((request.query as { query?: string }).query));
        this.#batcher.add({
          sender,
          bytes: body.length,
          arrived: deadline.began,
          timeoutMs: deadline.timeoutMs,
          // A caller that has hung up has given back its place in flight, so its review must cost nothing more.
          run: async () => (reply.raw.closed ? "" : route.answer(parseBody(body), deadline)),
          expire: () => deadline.expire(),
          succeed: (answer) => this.#send(reply, "application/json; charset=utf-8", answer),
          fail: (error) => this.#fail(error, request, reply),
          shed: () => this.#shed(reply),
        });
      },
    });
  }

  // Only an HTTP error lets failurePolicy decide.
  #fail(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const { code, statusCode = 500 } = error instanceof Error ? (error as Partial<FastifyError>) : {};
    if (error instanceof MalformedReview) return this.#refuse(reply, 400, error.message);
    if (code === "FST_ERR_CTP_INVALID_MEDIA_TYPE")
      return this.#refuse(reply, 415, "the content type must be application/json");
    if (request.body === undefined && statusCode < 500) return this.#refuse(reply, statusCode, messageOf(error));
    // The reviewer has already logged the stack of a rule that threw.
    const isExplained = error instanceof RuleError || error instanceof LookupError;
    const cause = isExplained ? { rule: (error as Partial<RuleError>).rule, error: error.message } : { err: error };
    this.#log.error({ webhook: request.routeOptions.url, ...cause }, "could not reach a verdict");
    this.#refuse(reply, 500, messageOf(error));
  }

  #shed(reply: FastifyReply): void {
    this.#refuse(reply.header("retry-after", "1"), 429, "too many reviews in flight; try again");
  }

  // The API server shows its user the text of a 500, but hides that of a 400 or a 413 unless it is in a Status.
  #refuse(reply: FastifyReply, code: number, cause: string): void {
    const message = printable(cause, 2000);
    if (code !== 400 && code !== 413) return this.#send(reply.code(code), "text/plain; charset=utf-8", `${message}\n`);
    const status = { apiVersion: "v1", kind: "Status", status: "Failure", code, message };
    this.#send(reply.code(code), "application/json", JSON.stringify(status));
  }

  #send(reply: FastifyReply, type: string, body: string): void {
    if (this.#draining) reply.header("connection", "close");
    reply.header("content-type", type).send(body);
  }
}

function timeoutOf(query: string | undefined): number {
  const match = query ? /(?:^|&)timeout=(\d+(?:\.\d+)?)(m?s)(?:&|$)/.exec(query) : null;
  const timeoutMs = match ? Number(match[1]) * (match[2] === "s" ? 1000 : 1) : 0;
  return timeoutMs > 0 ? Math.min(timeoutMs, 30_000) : defaultTimeoutMs;
}
