import type { Operator } from "../operator/operator.ts";
import type { StartOptions } from "../operator/options.ts";
import { startUnless } from "../server/start.ts";
import { untilSignalled } from "./signals.ts";
import { surroundings } from "./surroundings.ts";
import { stdoutLogger } from "./terminal.ts";

export function serve(operator: Operator, options: StartOptions): Promise<void> {
  return untilSignalled(async (stop, stopped) => {
    const log = stdoutLogger(options.logLevel);
    const running = await startUnless(stop, operator, { ...options, log }, surroundings()).catch((error: unknown) => {
      if (!stop.aborted) throw error;
    });
    await stopped;
    await running?.stop();
  });
}
