import type { FastifyInstance } from "fastify";
import type { Socket } from "node:net";
import type { TLSSocket } from "node:tls";
import { messageOf } from "../runtime/base/text.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Metrics } from "../runtime/telemetry/metrics.ts";
import { httpError } from "./overload.ts";

// A verdict shows other tenants' objects, and a made-up review can take a claim, so only the API server should get one.

/** Says why a connection's caller gets no verdict, if it does not. It may throw, and the caller is then answered. */
export type CallerCheck = (socket: Socket) => Promise<string | undefined>;

/** A slow lookup must not cost the API server its verdict. A refusal that comes later still ends the connection's use. */
const waitMs = 1000;
/** A Pod can connect before its status shows its address. */
const secondLookMs = 15_000;
const logEveryMs = 10_000;

interface Connection {
  refusal: string | undefined;
  /** Present until the first look is over, or has taken too long. */
  looking: Promise<unknown> | undefined;
}

/** Checks each connection at its first request, so that one that sends nothing costs no lookup. */
export function refuseStrangers(app: FastifyInstance, check: CallerCheck, log: Logger, metrics: Metrics): void {
  const checks = metrics.counter({
    name: "gatehouse_caller_checks_total",
    help: "Checks of who is behind a connection to the webhooks: accepted, refused, or failed and so accepted.",
    labelNames: ["result"],
  });
  for (const result of ["accepted", "refused", "failed"]) checks.inc({ result }, 0);
  const lastLogged = { refused: -Infinity, failed: -Infinity };
  const note = (result: "refused" | "failed", entry: object, message: string): void => {
    checks.inc({ result });
    if (performance.now() - lastLogged[result] < logEveryMs) return;
    lastLogged[result] = performance.now();
    log.warn(entry, message);
  };

  async function look(socket: Socket, connection: Connection): Promise<void> {
    const address = socket.remoteAddress;
    try {
      connection.refusal ??= await check(socket);
      if (connection.refusal) note("refused", { address, reason: connection.refusal }, "refused a caller");
      else checks.inc({ result: "accepted" });
    } catch (error) {
      note("failed", { address, error: messageOf(error) }, "could not tell who is calling; answering");
    }
  }

  const connections = new WeakMap<Socket, Connection>();
  function connectionOf(socket: Socket): Connection {
    const known = connections.get(socket);
    if (known) return known;
    const connection: Connection = { refusal: undefined, looking: undefined };
    connection.looking = new Promise((resolve) => {
      setTimeout(resolve, waitMs).unref();
      void look(socket, connection).then(resolve);
    }).then(() => (connection.looking = undefined));
    const secondLook = setTimeout(() => void look(socket, connection), secondLookMs).unref();
    socket.once("close", () => clearTimeout(secondLook));
    connections.set(socket, connection);
    return connection;
  }

  app.addHook("onRequest", ({ socket }, reply, done) => {
    const connection = connectionOf(socket);
    const decide = (): void => {
      if (!connection.refusal) return done();
      void reply.header("connection", "close");
      done(httpError(403, `only the API server gets a verdict, and ${connection.refusal}`));
    };
    if (connection.looking) void connection.looking.then(decide);
    else decide();
  });
}

/** The check under `--client-ca`. It is made after the handshake, so that the API server is told why it is refused. */
export const checkCertificate: CallerCheck = async (socket) => {
  const { authorized, authorizationError } = socket as TLSSocket;
  return authorized ? undefined : `this caller has no certificate from --client-ca (${String(authorizationError)})`;
};
