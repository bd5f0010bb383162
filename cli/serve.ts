import type { Operator } from "../runtime/operator/operator.ts";
import type { StartOptions } from "../runtime/operator/options.ts";
import { loadCredentials } from "../runtime/client/credentials.ts";
import { startUnless, type Connect } from "../server/lifecycle/start.ts";
import { untilSignalled } from "./signals.ts";
import { surroundings } from "./surroundings.ts";
import { stdoutLogger } from "./terminal.ts";

export function serve(operator: Operator, options: StartOptions): Promise<void> {
  const connect: Connect = () => loadCredentials(options.kubeconfig, surroundings());
  return untilSignalled((stop, stopped) => serveUntil(stop, stopped, operator, options, { connect }));
}

/** Serves until `stopped` resolves. If `stop` aborts during the start, the start is abandoned without an error. */
export async function serveUntil(
  stop: AbortSignal,
  stopped: Promise<unknown>,
  operator: Operator,
  options: StartOptions,
  { connect, onServing }: { connect: Connect; onServing?: () => void },
): Promise<void> {
  const log = stdoutLogger(options.logLevel);
  const running = await startUnless(stop, operator, { ...options, log }, connect).catch((error: unknown) => {
    if (!stop.aborted) throw error;
  });
  if (running) onServing?.();
  await stopped;
  await running?.stop();
}
