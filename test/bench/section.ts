import type { Rig } from "./rig.ts";

export interface Settings {
  rounds: number;
  seconds: number;
  /** Only the tenants' loads whose names match are run. */
  loads: RegExp;
  /** A built clone of another commit, whose rates are measured in the same rounds. */
  baseline: string | undefined;
  peer?: { url: string; command: string | undefined } | undefined;
}

/**
 * One part of the benchmark. To add one, write a file in sections/ and list it in run.ts. It gets a control plane of
 * its own, with the CRDs, the certificate, the Provider `aws` and no running service.
 */
export type Section = (rig: Rig, report: Report, settings: Settings) => Promise<void>;

export const fixed = (value: number, digits = 0) =>
  Number.isNaN(value)
    ? "n/a"
    : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** A value, with its ratio to `base` in brackets. */
export const beside = (value: number, base: number, digits = 0) =>
  `${fixed(value, digits)} (${fixed(value / base, 2)})`;

/** Prints tables as Markdown, a row at a time, and keeps the targets for the end. */
export class Report {
  readonly #targets: string[][] = [];

  /** Starts a table, and gives the function that adds a row. */
  table(...heading: string[]) {
    const addRow = (...cells: string[]) => console.log(`| ${cells.join(" | ")} |`);
    console.log();
    addRow(...heading);
    addRow(...heading.map(() => "---"));
    return addRow;
  }

  target(measure: string, target: string, measured: string, isHeld: boolean) {
    this.#targets.push([measure, target, measured, isHeld ? "held" : "missed"]);
  }

  atLeast(measure: string, least: number, value: number) {
    this.target(measure, `${least} or more`, fixed(value, least < 0.2 ? 3 : 2), value >= least);
  }

  atMost(measure: string, most: number, value: number) {
    this.target(measure, `${most} or less`, fixed(value, 2), value <= most);
  }

  /** Returns whether all were held. */
  printTargets() {
    const addRow = this.table("Measure", "Target", "Measured", "Result");
    for (const row of this.#targets) addRow(...row);
    return this.#targets.every((row) => row.at(-1) === "held");
  }
}
