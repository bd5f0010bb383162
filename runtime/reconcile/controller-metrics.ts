import type { MetricSpec, MetricsRegistry } from "../telemetry/metrics.ts";
import type { QueueObserver, WorkQueue } from "./queue.ts";

export type PassOutcome = "success" | "error" | "requeue" | "requeue_after";

export interface ControllerMetrics extends QueueObserver {
  finished(outcome: PassOutcome, tookMs: number): void;
  timedOut(): void;
}

/** Reports a controller under controller-runtime's names, so that existing dashboards work. */
export function controllerMetrics(
  metrics: MetricsRegistry,
  controller: string,
  workers: number,
  currentQueue: () => WorkQueue | undefined,
): ControllerMetrics {
  const [own, queued] = [{ controller }, { name: controller, controller }];
  const ofController = (name: string, help: string, ...more: string[]): MetricSpec => ({
    name: `controller_runtime_${name}`,
    help,
    labelNames: ["controller", ...more],
  });
  const ofQueue = (name: string, help: string): MetricSpec => ({
    name: `workqueue_${name}`,
    help,
    labelNames: ["name", "controller"],
  });
  const passes = metrics.counter(ofController("reconcile_total", "Passes, by result.", "result"));
  const errors = metrics.counter(ofController("reconcile_errors_total", "Passes that failed."));
  const timeouts = metrics.counter(
    ofController("reconcile_timeouts_total", "Passes that outlasted their timeout or, with none set, one minute."),
  );
  const passTime = metrics.histogram(ofController("reconcile_time_seconds", "How long a pass takes."));
  const active = metrics.gauge(ofController("active_workers", "Workers in a pass."));
  const depth = metrics.gauge(ofQueue("depth", "Keys waiting for a worker."));
  const adds = metrics.counter(ofQueue("adds_total", "Keys added."));
  const retries = metrics.counter(ofQueue("retries_total", "Keys added again with backoff."));
  const waitTime = metrics.histogram(ofQueue("queue_duration_seconds", "How long a key waits for a worker."));
  const workTime = metrics.histogram(ofQueue("work_duration_seconds", "How long a worker spends on a key."));
  const unfinished = metrics.gauge(ofQueue("unfinished_work_seconds", "Time spent so far by all running passes."));
  const longest = metrics.gauge(ofQueue("longest_running_processor_seconds", "Age of the oldest running pass."));

  metrics.gauge(ofController("max_concurrent_reconciles", "Workers of the controller.")).set(own, workers);
  for (const result of ["success", "error", "requeue", "requeue_after"]) passes.inc({ ...own, result }, 0);
  for (const counter of [errors, timeouts]) counter.inc(own, 0);
  for (const counter of [adds, retries]) counter.inc(queued, 0);
  metrics.onScrape(() => {
    const running = currentQueue()?.runningFor ?? [];
    active.set(own, running.length);
    depth.set(queued, currentQueue()?.depth ?? 0);
    unfinished.set(queued, running.reduce((sum, ms) => sum + ms, 0) / 1000);
    longest.set(queued, Math.max(0, ...running) / 1000);
  });

  return {
    added: () => adds.inc(queued),
    started: (waitedMs) => waitTime.observe(queued, waitedMs / 1000),
    timedOut: () => timeouts.inc(own),
    finished(result, tookMs) {
      passes.inc({ ...own, result });
      passTime.observe(own, tookMs / 1000);
      workTime.observe(queued, tookMs / 1000);
      if (result === "error") errors.inc(own);
      if (result === "error" || result === "requeue") retries.inc(queued);
    },
  };
}
