import { dirname } from "node:path";
import type { Operator } from "../../runtime/operator/operator.ts";
import type { StartOptions } from "../../runtime/operator/options.ts";
import { loadCredentials } from "../../runtime/client/credentials.ts";
import { findOnPath } from "../../runtime/testing/binaries.ts";
import { startControlPlane, type ControlPlane } from "../../runtime/testing/control-plane.ts";
import type { Connect } from "../../server/lifecycle/start.ts";
import { shellPath } from "../../runtime/base/text.ts";
import { serveUntil } from "../serve.ts";
import { untilSignalled } from "../signals.ts";
import { painter } from "../terminal.ts";
import { prepareAccount } from "./account.ts";
import { supervisorOfThisProcess, type Supervisor } from "./operator-process.ts";
import { restartOnChange } from "./watch.ts";

/**
 * Serves against a control plane of its own, with no more access than the operator would have in production. The
 * user's cluster and kubeconfig are never read.
 */
export function dev(operator: Operator, { watch, ...given }: StartOptions & { watch?: boolean }): Promise<void> {
  return untilSignalled(async (signal, stopped) => {
    const serve = ({ local, onServing, untilPreviousStopped }: Supervisor): Promise<void> => {
      const options = { ...local, ...given };
      if (!given.webhookUrl) options.webhookUrl = `https://127.0.0.1:${options.webhooksPort}`;
      const connect: Connect = async (...declared) => {
        await untilPreviousStopped?.();
        return loadCredentials(await prepareAccount(local.kubeconfig, ...declared));
      };
      return serveUntil(signal, stopped, operator, options, { connect, onServing });
    };

    const supervisor = supervisorOfThisProcess();
    if (supervisor) return serve(supervisor);

    const plane = await startControlPlane({ controllerManager: true, signal, onProgress }).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!plane) return;
    try {
      const local = await plane.startOptions();
      const onServing = (): void => void process.stdout.write(banner(operator, plane));
      await (watch ? restartOnChange(operator.name, local, signal, onServing) : serve({ local, onServing }));
    } finally {
      await plane.stop();
    }
  });
}

// A line that ends in a carriage return is a progress figure, which the next line overwrites. A log gets none.
function onProgress(line: string): void {
  const isFigure = line.endsWith("\r");
  if (process.stderr.isTTY) process.stderr.write(`\x1b[K${line}${isFigure ? "" : "\n"}`);
  else if (!isFigure) process.stderr.write(`${line}\n`);
}

function banner(operator: Operator, { kubeconfig, binaries }: ControlPlane): string {
  const { name, devHints = ["kubectl api-resources"] } = operator;
  const paint = painter(process.stdout);
  const path = findOnPath("kubectl") ? [] : [`export PATH=${shellPath(dirname(binaries.kubectl))}:"$PATH"`];
  const commands = [`export KUBECONFIG=${shellPath(kubeconfig)}`, ...path, ...devHints];
  const heading = paint("bold", `${name} is ready. In another terminal, try:`);
  return `\n${heading}\n\n${commands.join("\n")}\n\nCtrl-C stops everything.\n\n`;
}
