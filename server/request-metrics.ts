import type { FastifyInstance } from "fastify";
import type { Metrics } from "../runtime/telemetry/metrics.ts";

/** Counts and times the requests of each route that is added after this, under controller-runtime's names. */
export function countRequests(app: FastifyInstance, metrics: Metrics): void {
  const prefix = "controller_runtime_webhook";
  const labelNames = ["webhook"];
  const total = metrics.counter({
    name: `${prefix}_requests_total`,
    help: "Reviews answered, by HTTP status. A denial is a 200.",
    labelNames: ["webhook", "code"],
  });
  const inFlight = metrics.gauge({
    name: `${prefix}_requests_in_flight`,
    help: "Reviews being read or answered.",
    labelNames,
  });
  const latency = metrics.histogram({
    name: `${prefix}_latency_seconds`,
    help: "How long a review takes.",
    labelNames,
  });

  app.addHook("onRoute", (route) => {
    const labels = { webhook: route.url };
    inFlight.set(labels, 0);
    for (const code of [200, 500]) total.inc({ ...labels, code }, 0);
    route.onRequest = (_request, { raw: response }, done) => {
      const began = performance.now();
      inFlight.inc(labels);
      response.on("close", () => {
        inFlight.dec(labels);
        // 499 is the customary code for a caller that hung up first.
        total.inc({ webhook: route.url, code: response.writableEnded ? response.statusCode : 499 });
        latency.observe(labels, (performance.now() - began) / 1000);
      });
      done();
    };
  });
}
