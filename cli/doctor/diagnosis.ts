import type { Diagnosis } from "../../runtime/operator/doctor-check.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { hasReason } from "../../runtime/client/api-error.ts";

export type { Diagnosis };

/** A diagnosis, with the name of the check that made it. */
export type CheckResult = Diagnosis & { check: string };

export const fine = (message: string): Diagnosis => ({ status: "fine", message });
export const warning = (message: string, fix: string): Diagnosis => ({ status: "warning", message, fix });
export const problem = (message: string, fix: string): Diagnosis => ({ status: "problem", message, fix });
export const notChecked = (message: string): Diagnosis => ({ status: "not-checked", message });
/** A check that could not finish says nothing about the installation, good or bad. */
export const couldNotCheck = (error: unknown): Diagnosis => notChecked(whyNot(error));

export function whyNot(error: unknown): string {
  return `${hasReason(error, "Forbidden") ? "forbidden: " : ""}${messageOf(error)}`;
}
