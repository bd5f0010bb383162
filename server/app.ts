import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { finished } from "node:stream/promises";
import type { KeyPair } from "../certs/x509.ts";
import { RuleError } from "../runtime/admission/context.ts";
import { MalformedReview } from "../runtime/admission/review.ts";
import { messageOf, printable } from "../runtime/base/text.ts";
import { LookupError } from "../runtime/lookups/lookups.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import { refuseStrangers, type CallerCheck } from "./callers.ts";
import { limitLoad } from "./overload.ts";
import { countRequests } from "./request-metrics.ts";

export interface AppParts {
  /** Without it the app speaks plain HTTP, which serves only for `inject()`. */
  tls?: KeyPair & { ca?: string | undefined };
  /** Without it, anyone who can reach the port gets a verdict. */
  checkCaller?: CallerCheck | undefined;
  maxInFlight: number;
  /** Once it aborts, reviews are still answered, and each caller is told to make its next connection elsewhere. */
  stopping: AbortSignal;
  log: Logger;
  metrics: Metrics;
}

const mebibyte = 2 ** 20;
/**
 * A larger reply fills a socket's 16 KiB write buffer. If the next request comes before Node has noticed that it is
 * empty again, Node pauses its parser while TLS goes on feeding it, and resets the connection (HPE_PAUSED).
 */
const maxReplyOnKeptConnection = 15_000;

/** The Fastify app that the API server calls, without its routes. It knows limits and errors, and nothing of verdicts. */
export function webhookApp({ tls, checkCaller, maxInFlight, stopping, log, metrics }: AppParts): FastifyInstance {
  const notFound = (_request: FastifyRequest, reply: FastifyReply): FastifyReply =>
    refuse(reply, 404, "no webhook is served for this method and path");
  const app = Fastify({
    https: tls
      ? { ...tls, requestCert: Boolean(tls.ca), rejectUnauthorized: false, connectionsCheckingInterval: 5000 }
      : null,
    // An update's review holds two objects of up to 3 MiB.
    bodyLimit: 7 * mebibyte,
    requestTimeout: 30_000,
    // Go's client keeps an idle connection for 90 s, and must be the one to close it.
    connectionTimeout: 120_000,
    return503OnClosing: false,
    frameworkErrors: (_error, request, reply) => void notFound(request, reply),
  }) as unknown as FastifyInstance;
  // Fastify's 72 s would close it first, and its options cannot turn that off.
  app.server.keepAliveTimeout = 0;

  // A body waits for its turn as bytes, which take far less memory than the objects in them.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  if (checkCaller) refuseStrangers(app, checkCaller, log, metrics);
  countRequests(app, metrics);
  limitLoad(app, maxInFlight);
  app.addHook("onSend", (_request, reply, payload, done) => {
    if (stopping.aborted || (payload as string).length > maxReplyOnKeptConnection)
      void reply.header("connection", "close");
    done();
  });

  app.setNotFoundHandler(notFound);
  app.setErrorHandler(async (error: FastifyError, request, reply) => {
    if (error instanceof MalformedReview) return refuse(reply, 400, error.message);
    if (error.code === "FST_ERR_CTP_INVALID_MEDIA_TYPE")
      return refuse(reply, 415, "the content type must be application/json");
    if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      // A caller that is still sending may see only a broken pipe, so the reply waits for the end of the body.
      await finished(request.raw.resume()).catch(() => {});
      return refuse(reply, 413, `the body is over the limit of ${request.routeOptions.bodyLimit / mebibyte} MiB`);
    }
    // For the same reason the connection stays open. The API server sends the review again.
    if (error.statusCode === 429) void reply.removeHeader("connection").header("retry-after", "1");
    if (error.statusCode && error.statusCode < 500) return refuse(reply, error.statusCode, error.message);
    // The reviewer has already logged the stack of a rule that threw.
    const isExplained = error instanceof RuleError || error instanceof LookupError;
    const cause = isExplained ? { rule: (error as Partial<RuleError>).rule, error: error.message } : { err: error };
    log.error({ webhook: request.routeOptions.url, ...cause }, "could not reach a verdict");
    // Only an HTTP error lets failurePolicy decide.
    return refuse(reply, 500, messageOf(error));
  });
  return app;
}

// The API server shows its user the text of a 500, but hides that of a 400, 403 or 413 unless it is in a Status.
function refuse(reply: FastifyReply, code: number, cause: string): FastifyReply {
  const message = printable(cause, 2000);
  if (![400, 403, 413].includes(code)) return reply.code(code).type("text/plain; charset=utf-8").send(`${message}\n`);
  return reply.code(code).send({ apiVersion: "v1", kind: "Status", status: "Failure", code, message });
}
