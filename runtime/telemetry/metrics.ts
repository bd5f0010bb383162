import { readdirSync } from "node:fs";
import { Counter, Gauge, Histogram, Registry, Summary } from "prom-client";

/** A metric's name, its help text and the names of its labels. */
export interface MetricSpec {
  name: string;
  help: string;
  labelNames?: readonly string[];
}

/** Makes prom-client metrics that are served on the operator's `/metrics`. Asking for a name twice gives the same one. */
export type Metrics = Pick<MetricsRegistry, "counter" | "gauge" | "histogram" | "summary">;

const latencyBuckets = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];

/** One registry an operator, so that two operators can share a process. */
export class MetricsRegistry {
  readonly #registry = new Registry();
  readonly #samplers: (() => void)[] = [];
  readonly contentType: string = this.#registry.contentType;

  counter(spec: MetricSpec): Counter {
    return this.#once(spec, () => new Counter({ ...spec, registers: [this.#registry] }));
  }

  gauge(spec: MetricSpec): Gauge {
    return this.#once(spec, () => new Gauge({ ...spec, registers: [this.#registry] }));
  }

  histogram(spec: MetricSpec & { buckets?: number[] }): Histogram {
    return this.#once(spec, () => new Histogram({ buckets: latencyBuckets, ...spec, registers: [this.#registry] }));
  }

  summary(spec: MetricSpec): Summary {
    return this.#once(spec, () => new Summary({ ...spec, registers: [this.#registry] }));
  }

  /** Runs before each scrape: for values that are cheaper to read than to track. */
  onScrape(sample: () => void): void {
    this.#samplers.push(sample);
  }

  scrape(): Promise<string> {
    for (const sample of this.#samplers) sample();
    return this.#registry.metrics();
  }

  #once<M>(spec: MetricSpec, make: () => M): M {
    return (this.#registry.getSingleMetric(spec.name) as M | undefined) ?? make();
  }
}

/** prom-client's own default metrics start process-wide monitors that cannot be stopped. */
export function reportProcess(metrics: MetricsRegistry): void {
  const memory = metrics.gauge({ name: "process_resident_memory_bytes", help: "Resident memory." });
  const heap = metrics.gauge({ name: "nodejs_heap_size_used_bytes", help: "JavaScript heap in use." });
  const descriptors = metrics.gauge({ name: "process_open_fds", help: "Open file descriptors (Linux only)." });
  const cpu = metrics.counter({ name: "process_cpu_seconds_total", help: "User and system CPU time." });
  metrics.onScrape(() => {
    const { rss, heapUsed } = process.memoryUsage();
    const { user, system } = process.cpuUsage();
    memory.set(rss);
    heap.set(heapUsed);
    cpu.reset();
    cpu.inc((user + system) / 1e6);
    if (process.platform === "linux") descriptors.set(readdirSync("/proc/self/fd").length);
  });
}
