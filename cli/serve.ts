import type { Operator } from "../server/operator.ts";
import type { StartOptions } from "../server/options.ts";
import { start } from "../server/start.ts";
import { untilSignalled } from "./signals.ts";
import { stdoutLogger } from "./terminal.ts";

export function serve(operator: Operator, options: StartOptions): Promise<void> {
  return untilSignalled(async (_stop, stopped) => {
    const running = await start(operator, { ...options, log: stdoutLogger(options.logLevel) });
    await stopped;
    await running.stop();
  });
}
