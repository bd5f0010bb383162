import type { kinds, ObjectOf } from "kube-gatehouse";

export type PodSpec = NonNullable<ObjectOf<typeof kinds.Pod>["spec"]>;
export type Container = PodSpec["containers"][number];
export type Volume = NonNullable<PodSpec["volumes"]>[number];
export type Mount = NonNullable<Container["volumeMounts"]>[number];
export type Labels = Record<string, string>;

/** Replaces the entry of the same name, or appends. */
export function withNamed<T extends { name?: string }>(list: readonly T[] = [], entry: T): T[] {
  const isThere = list.some(({ name }) => name === entry.name);
  return isThere ? list.map((old) => (old.name === entry.name ? entry : old)) : [...list, entry];
}
