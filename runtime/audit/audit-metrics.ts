import type { MetricsRegistry } from "../telemetry/metrics.ts";
import type { Violation } from "./ledger.ts";

type AuditMetrics = Record<"passes" | "writes", ReturnType<MetricsRegistry["counter"]>>;

/** The ids of rules that come from stored objects are chosen by users, and a metric must stay bounded. */
const maxSeries = 500;

/** `violators` is asked at each scrape. It gives nothing on a replica that does not lead. */
export function auditMetrics(metrics: MetricsRegistry, violators: () => Iterable<Violation>): AuditMetrics {
  const gauge = metrics.gauge({
    name: "gatehouse_audit_violators",
    help: "Stored objects with findings, by rule: fail, warn, or skip when waived.",
    labelNames: ["rule", "result"],
  });
  const passes = metrics.counter({
    name: "gatehouse_audit_passes_total",
    help: "Passes of the background audit over one kind: success or error.",
    labelNames: ["resource", "result"],
  });
  const writes = metrics.counter({
    name: "gatehouse_audit_writes_total",
    help: "Attempts to write or delete a Report or an event.",
    labelNames: ["resource"],
  });
  metrics.onScrape(() => {
    gauge.reset();
    const series = new Set<string>();
    for (const { rule, result } of violators()) {
      if (series.size < maxSeries) series.add(`${result} ${rule}`);
      gauge.inc({ rule: series.has(`${result} ${rule}`) ? rule : "other", result });
    }
  });
  return { passes, writes };
}
