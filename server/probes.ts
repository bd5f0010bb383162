import Fastify, { type FastifyInstance, type FastifyReply } from "fastify";
import { messageOf, printable } from "../runtime/base/text.ts";
import { within } from "../runtime/base/timing.ts";
import type { Check } from "../runtime/operator/operator.ts";
import type { MetricsRegistry } from "../runtime/telemetry/metrics.ts";

type Checks = Readonly<Record<string, Check>>;

const checkTimeoutMs = 3000;

export function probesApp(health: Checks, readiness: Checks): FastifyInstance {
  return plainApp("/healthz or /readyz")
    .get("/healthz", (_request, reply) => runChecks(health, reply))
    .get("/readyz", (_request, reply) => runChecks(readiness, reply));
}

export function metricsApp(metrics: MetricsRegistry): FastifyInstance {
  return plainApp("/metrics").get("/metrics", async (_request, reply) =>
    reply.type(metrics.contentType).send(await metrics.scrape()),
  );
}

function plainApp(paths: string): FastifyInstance {
  return Fastify({ requestTimeout: 30_000 }).setNotFoundHandler((_request, reply) =>
    reply.code(404).send(`try ${paths}\n`),
  );
}

async function runChecks(checks: Checks, reply: FastifyReply): Promise<FastifyReply> {
  const failures = await Promise.all(
    Object.entries(checks).map(([name, check]) =>
      within(checkTimeoutMs, Promise.resolve().then(check), () => new Error("timed out")).then(
        () => "",
        (error: unknown) => `${printable(`${name}: ${messageOf(error)}`)}\n`,
      ),
    ),
  );
  const body = failures.join("");
  return body ? reply.code(503).send(body) : reply.send("ok\n");
}
