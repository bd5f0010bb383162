import { vi } from "vitest";

/** Retries until `check` stops throwing. The limit is generous, since no test here measures speed. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 30_000): Promise<T> {
  return vi.waitFor(check, { timeout, interval: 50 });
}
