import { dirname } from "node:path";
import type { Operator } from "../operator/operator.ts";
import type { StartOptions } from "../operator/options.ts";
import { findOnPath } from "../runtime/testing/binaries.ts";
import { startControlPlane, type ControlPlane } from "../runtime/testing/control-plane.ts";
import { start } from "../server/start.ts";
import { untilSignalled } from "./signals.ts";
import { painter, stdoutLogger } from "./terminal.ts";

/** Serves against a control plane of its own. The user's cluster and kubeconfig are never read. */
export function dev(operator: Operator, given: StartOptions): Promise<void> {
  return untilSignalled(async (signal, stopped) => {
    const plane = await startControlPlane({ controllerManager: true, signal, onProgress }).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!plane) return;
    try {
      const options = { ...(await plane.startOptions()), ...given };
      if (!given.webhookUrl) options.webhookUrl = `https://127.0.0.1:${options.webhooksPort}`;
      const running = await start(operator, { ...options, log: stdoutLogger(given.logLevel) });
      process.stdout.write(banner(operator, plane));
      await stopped;
      await running.stop();
    } finally {
      await plane.stop();
    }
  });
}

// A line that ends in a carriage return is a progress figure, which the next line overwrites.
function onProgress(line: string): void {
  const isFigure = line.endsWith("\r");
  if (process.stderr.isTTY) process.stderr.write(`\x1b[K${line}${isFigure ? "" : "\n"}`);
  else process.stderr.write(`${line.trimEnd()}\n`);
}

function banner(
  { name, devHints = ["kubectl api-resources"] }: Operator,
  { kubeconfig, binaries }: ControlPlane,
): string {
  const paint = painter(process.stdout);
  const path = findOnPath("kubectl") ? [] : [`export PATH=${quoted(dirname(binaries.kubectl))}:"$PATH"`];
  const commands = [`export KUBECONFIG=${quoted(kubeconfig)}`, ...path, ...devHints];
  const heading = paint("bold", `${name} is ready. In another terminal, try:`);
  return `\n${heading}\n\n${commands.join("\n")}\n\nCtrl-C stops everything.\n\n`;
}

function quoted(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
