const barWidth = 24;
const redrawMs = 100;

/** One line that redraws itself on a terminal, and writes nothing anywhere else. */
export class ProgressBar {
  readonly #stream: Pick<NodeJS.WriteStream, "isTTY" | "columns" | "write">;
  #drawnAt: number | undefined;

  constructor(stream: Pick<NodeJS.WriteStream, "isTTY" | "columns" | "write">) {
    this.#stream = stream;
  }

  show(label: string, done: number, total: number | undefined): void {
    const isTooSoon = this.#drawnAt !== undefined && performance.now() - this.#drawnAt < redrawMs;
    if (!this.#stream.isTTY || process.env["TERM"] === "dumb" || isTooSoon) return;
    this.#drawnAt = performance.now();
    const filled = total ? Math.min(barWidth, Math.floor((barWidth * done) / total)) : 0;
    const line = `[${"#".repeat(filled).padEnd(barWidth, "-")}] ${done}/${total ?? "?"} ${label}`;
    // A line that wraps could not be redrawn.
    this.#stream.write(`\r\x1b[K${line.slice(0, (this.#stream.columns || 80) - 1)}`);
  }

  clear(): void {
    if (this.#drawnAt !== undefined) this.#stream.write("\r\x1b[K");
    this.#drawnAt = undefined;
  }
}
