import { styleText } from "node:util";
import { printable } from "../runtime/base/text.ts";
import { createLogger, type Logger, type LogLevel } from "../runtime/telemetry/logger.ts";

export type Style = "bold" | "dim" | "red" | "yellow" | "green" | "cyan";
export type Paint = (style: Style, text: string) => string;

/** Colours text only on a terminal, and never under `NO_COLOR`. */
export function painter(stream: NodeJS.WriteStream): Paint {
  const isColoured = stream.isTTY && !process.env["NO_COLOR"] && process.env["TERM"] !== "dumb";
  return (style, text) => (isColoured ? styleText(style, text, { validateStream: false }) : text);
}

const levelStyles: Record<string, Style> = { info: "green", warn: "yellow", error: "red", fatal: "red" };

/** One log entry as a line for people. */
export function readableLine(json: string, paint: Paint): string {
  const { level, time, msg = "", ...fields } = JSON.parse(json) as { level: string; time: string; msg?: string };
  const details = Object.entries(fields).map(([name, value]) => {
    const text = typeof value === "string" && /^\S+$/.test(value) ? value : JSON.stringify(value);
    return ` ${paint("dim", `${printable(name)}=`)}${printable(text)}`;
  });
  const label = paint(levelStyles[level] ?? "dim", level.toUpperCase().padEnd(5));
  return `${paint("dim", new Date(time).toTimeString().slice(0, 8))} ${label} ${printable(msg)}${details.join("")}\n`;
}

/** Readable lines on a terminal, and JSON anywhere else. */
export function stdoutLogger(level: LogLevel = "info"): Logger {
  const paint = painter(process.stdout);
  const readable = { write: (json: string): void => void process.stdout.write(readableLine(json, paint)) };
  return createLogger(level, process.stdout.isTTY ? readable : undefined);
}

/** Writes to standard output. A reader that leaves early, as `head` does, is no failure. */
export function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const settle = (error?: NodeJS.ErrnoException | null): void => {
      if (!error) process.stdout.off("error", settle);
      if (error && error.code !== "EPIPE") reject(error);
      else resolve();
    };
    process.stdout.once("error", settle).write(text, settle);
  });
}
