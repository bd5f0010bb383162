import type { Fault } from "../../index.ts";

/** A fault for each of the named fields that is missing or empty. */
export function blankFields<T extends object>(
  parent: T | undefined,
  path: string,
  ...names: (keyof T & string)[]
): Fault[] {
  const faults: Fault[] = [];
  for (const name of names)
    if (!parent?.[name]) faults.push({ field: `${path}.${name}`, message: "a value is required" });
  return faults;
}
