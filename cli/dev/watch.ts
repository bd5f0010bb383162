import { unwatchFile, watchFile } from "node:fs";
import { relative } from "node:path";
import { printable } from "../../runtime/base/text.ts";
import type { LocalOptions } from "../../runtime/testing/control-plane.ts";
import { OperatorProcess } from "./operator-process.ts";

const pollMs = 200;

/**
 * Serves the program in a child process, and in a new one whenever its file changes, until `signal` aborts. A version
 * that fails to load does not replace the one that is running.
 */
export async function restartOnChange(
  name: string,
  local: LocalOptions,
  signal: AbortSignal,
  showBanner: () => void,
): Promise<void> {
  const program = process.argv[1] ?? "";
  const file = printable(relative(".", program));
  const say = (line: string): void => {
    if (!signal.aborted) process.stdout.write(`${line}\n`);
  };
  let interrupt = (): void => {};
  const onChange = (): void => interrupt();
  // Polling follows a file that an editor or a bundler replaces, which a watch on its inode does not.
  watchFile(program, { interval: pollMs }, onChange);
  signal.addEventListener("abort", onChange);

  let current: OperatorProcess | undefined;
  let hasServed = false;
  while (!signal.aborted) {
    const interrupted = new Promise<void>((resolve) => (interrupt = resolve));
    const next = new OperatorProcess(program, local);
    const isLoaded = await Promise.race([next.untilMessage("loaded"), interrupted]);
    if (!isLoaded) {
      await next.stop("SIGKILL");
      if (isLoaded === false) say(`${file} did not load${current ? ", so the last good version keeps running" : ""}.`);
    } else {
      const previous = current;
      current = next;
      await previous?.stop();
      void next.exited.then(() => {
        if (current !== next) return;
        current = undefined;
        say(`${name} has stopped. It starts again when ${file} changes.`);
      });
      next.start();
      if (await Promise.race([next.untilMessage("serving"), interrupted])) {
        if (hasServed) say(`${name} has restarted.`);
        else showBanner();
        hasServed = true;
      }
    }
    await interrupted;
  }
  unwatchFile(program, onChange);
  await current?.stop();
}
