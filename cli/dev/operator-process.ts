import { fork, type ChildProcess } from "node:child_process";
import type { LocalOptions } from "../../runtime/testing/control-plane.ts";

// Under --watch, the first process keeps the control plane, and runs its own command line again in a child to serve.
// The child says "loaded" once its code has loaded, waits to be told "start", and then says "serving".

const localOptionsVariable = "GATEHOUSE_DEV_OPTIONS";
const killAfterMs = 15_000;

/** A child that runs the program as its file is now. */
export class OperatorProcess {
  readonly exited: Promise<void>;
  readonly #child: ChildProcess;

  constructor(program: string, local: LocalOptions) {
    this.#child = fork(program, process.argv.slice(2), {
      env: { ...process.env, [localOptionsVariable]: JSON.stringify(local) },
    });
    this.exited = new Promise((resolve) => this.#child.once("exit", () => resolve()).on("error", () => resolve()));
  }

  /** Resolves to false if the child exits first. */
  untilMessage(word: "loaded" | "serving"): Promise<boolean> {
    return new Promise((resolve) => {
      this.#child.on("message", (message) => message === word && resolve(true));
      void this.exited.then(() => resolve(false));
    });
  }

  start(): void {
    this.#child.send("start");
  }

  /** Stops it in order, so that it releases its Lease. One that is stuck in the user's code is killed. */
  async stop(signal: "SIGTERM" | "SIGKILL" = "SIGTERM"): Promise<void> {
    this.#child.kill(signal);
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), killAfterMs);
    await this.exited;
    clearTimeout(timer);
  }
}

/** What serving needs from the process that keeps the control plane. */
export interface Supervisor {
  local: LocalOptions;
  /** Resolves once the previous child has stopped, and its ports are free. */
  untilPreviousStopped?: () => Promise<void>;
  onServing: () => void;
}

/** The child's side of `OperatorProcess`. Undefined in any other process. */
export function supervisorOfThisProcess(): Supervisor | undefined {
  const local = process.env[localOptionsVariable];
  if (!local || !process.send) return undefined;
  // The control plane ends with the supervisor, however that ends, so nothing is left to stop in order for.
  const end = (): void => void process.kill(process.pid, "SIGKILL");
  if (!process.connected) end();
  process.once("disconnect", end);
  // The channel would otherwise keep this process alive after the operator has stopped, or has failed to start.
  process.channel?.unref();
  return {
    local: JSON.parse(local) as LocalOptions,
    async untilPreviousStopped() {
      process.channel?.ref();
      await new Promise((resolve) => process.once("message", resolve).send?.("loaded"));
      process.channel?.unref();
    },
    onServing: () => void process.send?.("serving"),
  };
}
