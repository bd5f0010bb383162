import type { Reader } from "../kube/reader.ts";

/** What one of `doctor`'s checks found. Only a `problem` makes the command exit with 1. */
export interface Diagnosis {
  status: "fine" | "warning" | "problem" | "not-checked";
  /** What was found or, for `not-checked`, why nothing could be. */
  message: string;
  /** What to do about it. */
  fix?: string | undefined;
}

/**
 * A check of your own for the `doctor` command. It runs where the command runs, with that user's access, and can only
 * read. If it throws, as a forbidden read does, it is reported as not checked.
 * @example
 * const hasStore: DoctorCheck = async ({ cluster }) =>
 *   (await cluster.get(kinds.Secret, { namespace: "backups", name: "store" }))
 *     ? { status: "fine", message: "the store's Secret exists" }
 *     : { status: "problem", message: "Secret backups/store is missing", fix: "Create it." };
 */
export type DoctorCheck = (context: {
  cluster: Reader;
  /** The names of the controllers that the installed operator runs. */
  controllers: readonly string[];
  /** The time on the API server's clock, in milliseconds. */
  now: number;
}) => Promise<Diagnosis | readonly Diagnosis[]>;
