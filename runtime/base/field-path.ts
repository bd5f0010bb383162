import { isJsonObject, ownValue, sameJson } from "./json.ts";

// Field paths as findings write them: `spec.valueFrom[1].key`, `metadata.labels[app.kubernetes.io/name]`.

export function childPath(parent: string, key: string | number): string {
  if (typeof key === "number" || !/^[\w-]+$/.test(key)) return `${parent}[${key}]`;
  return parent ? `${parent}.${key}` : key;
}

export function isAtOrBelow(field: string, ancestor: string): boolean {
  return field === ancestor || field.startsWith(`${ancestor}.`) || field.startsWith(`${ancestor}[`);
}

/** Each field whose value differs. One that is added has no `old`, and one that is removed has no `value`. */
export function* fieldChanges(
  old: unknown,
  value: unknown,
  field = "",
): Generator<{ field: string; old: unknown; value: unknown }> {
  if (sameJson(old, value)) return;
  const from = old ?? {};
  if (isJsonObject(from) && isJsonObject(value) && !sameJson(from, value)) {
    for (const key of Object.keys({ ...from, ...value })) {
      yield* fieldChanges(ownValue(from, key), ownValue(value, key), childPath(field, key));
    }
  } else if (Array.isArray(old) && Array.isArray(value) && old.length <= value.length) {
    for (const [index, item] of value.entries()) {
      if (index < old.length) yield* fieldChanges(old[index], item, childPath(field, index));
      else yield { field: childPath(field, index), old: undefined, value: item };
    }
  } else yield { field, old, value };
}
