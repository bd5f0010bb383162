const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `work` with a signal that aborts when the process is asked to stop. Asking again ends the process at once. */
export async function untilSignalled(
  work: (stop: AbortSignal, stopped: Promise<void>) => Promise<void>,
): Promise<void> {
  const stop = new AbortController();
  const stopped = new Promise<void>((resolve) => stop.signal.addEventListener("abort", () => resolve()));
  const forget = (): void => signals.forEach((signal) => process.off(signal, onSignal));
  function onSignal(): void {
    stop.abort();
    // Under npm, one Ctrl-C arrives twice: from the terminal, and passed on by npm.
    setTimeout(forget, 1000).unref();
  }
  for (const signal of signals) process.on(signal, onSignal);
  await work(stop.signal, stopped).finally(forget);
}
