import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** One model-written admission case. */
export interface Scenario {
  id: string;
  /** Created first, in order, through admission. */
  given: any[];
  /** UPDATE replaces the stored object, keeping its finalizers unless `object` lists its own. */
  op: "CREATE" | "UPDATE" | "DELETE";
  object: any;
  expect: {
    allowed: boolean;
    /** Text that a denial must contain. */
    field?: string;
    mentions?: string[];
    /** Values that the stored object must have or lack. */
    set?: { path: string[]; value?: unknown; absent?: boolean }[];
    /** The id of every rule that warns. Any other warning fails the case. */
    warns?: string[];
  };
  /** What Terranetes v0.5.6 did, and why `expect` is otherwise. */
  peer?: { allowed: boolean };
  differs?: string;
}

/** The flags that the cases assume, in namespace terraform-system. */
export const scenarioFlags = ["--enable-namespace-protection", "--enable-revision-update-protection"];

const folder = join(import.meta.dirname, "..", "scenarios");

export const scenarios: Scenario[] = readdirSync(folder).flatMap((file) =>
  readFileSync(join(folder, file), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line)),
);
