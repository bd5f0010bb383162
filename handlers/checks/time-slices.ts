import { setImmediate as nextTurn } from "node:timers/promises";

const sliceMs = 5;

/** Calls `work` on each item, and lets other reviews run every few milliseconds. False if the budget ran out first. */
export async function inSlices<T>(
  items: Iterable<T>,
  budgetMs: number,
  work: (item: T) => Promise<void> | void,
): Promise<boolean> {
  const began = performance.now();
  let lastPause = began;
  for (const item of items) {
    if (performance.now() - lastPause >= sliceMs) {
      if (performance.now() - began > budgetMs) return false;
      await nextTurn();
      lastPause = performance.now();
    }
    const pending = work(item);
    if (pending) await pending;
  }
  return true;
}
