import { sameJson } from "kube-gatehouse";

/** Tells the items of a list apart, so that what was saved for one follows it when the list is edited. */
export type Identify = (item: Record<string, unknown>) => unknown;

/**
 * What `shown` lacks of `real`, as a tree with a `[shown, real]` pair for each difference. `null` stands for absence.
 * @example { "spec": { "matches": { "home#0": { "headers": [null, { "x-canary": "1" }] } } } }
 */
export function difference(shown: unknown, real: unknown, identify: Identify): unknown {
  if (sameJson(shown, real)) return undefined;
  if (isRecord(shown) && isRecord(real)) {
    const keys = Object.keys({ ...shown, ...real });
    return Object.fromEntries(keys.map((key) => [key, difference(shown[key], real[key], identify)]));
  }
  if (isItemList(shown) && isItemList(real) && shown.length === real.length) {
    const keys = itemKeys(shown, identify);
    return Object.fromEntries(keys.map((key, at) => [key, difference(shown[at], real[at], identify)]));
  }
  return [shown ?? null, real ?? null];
}

/** Undoes `difference`, except where the shown value has been edited, or its item removed, since. */
export function restore(shown: unknown, saved: unknown, identify: Identify): unknown {
  if (Array.isArray(saved)) return sameJson(saved[0], shown ?? null) ? (saved[1] ?? undefined) : shown;
  if (!isRecord(saved)) return shown;
  if (isItemList(shown)) return itemKeys(shown, identify).map((key, at) => restore(shown[at], saved[key], identify));
  if (!isRecord(shown)) return shown;
  const fields = Object.keys({ ...shown, ...saved }).map((key) => [key, restore(shown[key], saved[key], identify)]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

// Items with the same identity are numbered in order.
function itemKeys(items: readonly Record<string, unknown>[], identify: Identify): string[] {
  const counts = new Map<string, number>();
  return items.map((item) => {
    const identity = String(identify(item));
    const earlier = counts.get(identity) ?? 0;
    counts.set(identity, earlier + 1);
    return `${identity}#${earlier}`;
  });
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isItemList(value: unknown): value is Record<string, unknown>[] {
  return Array.isArray(value) && value.every(isRecord);
}
