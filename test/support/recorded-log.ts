import { createLogger, type LogLevel } from "../../runtime/telemetry/logger.ts";

/** A logger that keeps its entries. With DEBUG_LOGS set, it also prints them. */
export function recordedLog(level: LogLevel = "info") {
  const entries: Record<string, any>[] = [];
  const log = createLogger(level, {
    write(line: string) {
      entries.push(JSON.parse(line));
      if (process.env["DEBUG_LOGS"]) process.stderr.write(line);
    },
  });
  return { log, entries };
}
