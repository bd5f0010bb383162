import type { Metrics, ReconcileResult } from "kube-gatehouse";

export type Measure = (pass: () => Promise<ReconcileResult>) => Promise<ReconcileResult>;

/** Times and counts a controller's passes under Verrazzano's names. One that asks for a requeue is only timed. */
export function exporter(metrics: Metrics, counted: string, timed = counted): Measure {
  const prefix = "vz_application_operator";
  const successes = metrics.counter({
    name: `${prefix}_${counted}_successful_reconcile_total`,
    help: "Passes that succeeded.",
  });
  const errors = metrics.counter({ name: `${prefix}_${counted}_error_reconcile_total`, help: "Passes that failed." });
  const duration = metrics.summary({ name: `${prefix}_${timed}_reconcile_duration`, help: "Seconds a pass takes." });
  return async (pass) => {
    const stop = duration.startTimer();
    try {
      const result = await pass();
      if (!result) successes.inc();
      return result;
    } catch (error) {
      errors.inc();
      throw error;
    } finally {
      stop();
    }
  };
}
