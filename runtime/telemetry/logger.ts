import { destination as bufferedOutput, pino, type DestinationStream, type Logger as PinoLogger } from "pino";

/** A pino logger. Assigning `level` on the operator's logger also applies to the loggers derived from it. */
export type Logger = PinoLogger;

export const logLevels = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;
export type LogLevel = (typeof logLevels)[number];

/** How much of the log may wait for a slow reader. */
export const maxUnreadBytes = 1024 * 1024;
const retryMs = 100;
/** A reader that takes nothing for this many retries no longer keeps the process alive. */
const patientRetries = 20;

/** Writes JSON lines, by default to standard output. */
export function createLogger(level: LogLevel, destination?: DestinationStream): Logger {
  // Opening process.stdout makes a pipe non-blocking. In a worker thread it has no descriptor.
  if (!destination) return descriptorLogger(level, process.stdout.fd ?? 1);
  const formatters = { level: (label: string): object => ({ level: label }) };
  return pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination);
}

/**
 * Never waits for the reader. It drops lines while the reader is too far behind, and logs their number once it has
 * caught up. With pino's defaults, a reader that stops makes the heap grow, and then keeps the process from exiting.
 */
export function descriptorLogger(level: LogLevel, fd: number): Logger {
  const output = bufferedOutput({ fd, sync: true, maxLength: maxUnreadBytes, retryEAGAIN: () => false });
  const log = createLogger(level, output);
  let [dropped, retries] = [0, 0];
  let timer: NodeJS.Timeout | undefined;
  function retry(): void {
    timer = undefined;
    retries++;
    output.write("");
  }
  output.on("write", () => (retries = 0));
  output.on("drop", () => dropped++);
  // A full pipe is the usual error. No other, such as a full disk, may stop the reviews either.
  output.on("error", () => {
    timer ??= setTimeout(retry, retryMs);
    if (retries >= patientRetries) timer.unref();
  });
  output.on("drain", () => {
    const lines = dropped;
    dropped = 0;
    if (lines > 0) log.warn({ lines }, "dropped log lines that were not read in time");
  });
  return log;
}
