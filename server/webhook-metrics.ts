import type { MetricsRegistry } from "../runtime/telemetry/metrics.ts";

/** The request metrics of one webhook route, named as controller-runtime names them. */
export class RouteMetrics {
  inFlight = 0;
  readonly #answered = new Map([200, 500].map((code) => [code, 0]));
  readonly #observe: (seconds: number) => void;

  constructor(metrics: MetricsRegistry, webhook: string) {
    const spec = (name: string, help: string, ...more: string[]): Parameters<typeof metrics.gauge>[0] => ({
      name: `controller_runtime_webhook_${name}`,
      help,
      labelNames: ["webhook", ...more],
    });
    const total = metrics.counter(
      spec("requests_total", "Reviews answered, by HTTP status. A denial is a 200.", "code"),
    );
    const inFlight = metrics.gauge(spec("requests_in_flight", "Reviews being read or answered."));
    const latency = metrics.histogram(spec("latency_seconds", "How long a review takes.")).labels({ webhook });
    this.#observe = (seconds) => latency.observe(seconds);
    // Reviews count in plain numbers, which are copied here at each scrape. Updating a metric would hash its labels
    // every time.
    metrics.onScrape(() => {
      inFlight.set({ webhook }, this.inFlight);
      for (const [code, count] of this.#answered) {
        total.inc({ webhook, code }, count);
        this.#answered.set(code, 0);
      }
    });
  }

  answered(code: number, tookMs: number): void {
    this.#answered.set(code, (this.#answered.get(code) ?? 0) + 1);
    this.#observe(tookMs / 1000);
  }
}
