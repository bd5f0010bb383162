import { spawn, type ChildProcess } from "node:child_process";
import { randomInt } from "node:crypto";
import { closeSync, openSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";

/** A free loopback port, from below the range that outgoing connections draw on. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(12_000, 30_000);
    const isFree = await new Promise((resolve) => {
      const server = createServer().once("error", () => resolve(false));
      server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
    });
    if (isFree) return port;
  }
  throw new Error("found no free port on 127.0.0.1");
}

/** A background program that logs to a file, and that ends when this process does, however it does. */
export class Daemon {
  readonly #logFile: string;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  #running = true;

  constructor(program: string, args: readonly string[], folder: string) {
    this.#logFile = join(folder, `${basename(program)}.log`);
    const log = openSync(this.#logFile, "a");
    // Detached, so that Ctrl-C reaches only us and things stop in order.
    this.#child = spawn(program, args, { stdio: ["ignore", log, log], detached: true });
    closeSync(log);
    // The guard's input closes when we die, even by SIGKILL.
    const script = ["-c", 'read -r line; kill -9 "$0"', String(this.#child.pid)];
    const guard = spawn("sh", script, { stdio: ["pipe", "ignore", "ignore"], detached: true });
    this.#exited = new Promise((resolve) => this.#child.once("exit", resolve).once("error", resolve)).then(() => {
      this.#running = false;
      guard.kill("SIGKILL");
    });
  }

  expectRunning(): void {
    if (this.#running) return;
    const lastLine = readFileSync(this.#logFile, "utf8").trim().split("\n").at(-1);
    throw new Error(`${basename(this.#logFile, ".log")} stopped: ${lastLine || "it could not be run"}`);
  }

  /** Its data is thrown away, so there is nothing to shut down gently for. */
  async stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#exited;
  }
}
