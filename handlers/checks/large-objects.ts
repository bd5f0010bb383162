import { isAbridged, type Kind, type KubeObject, type Reader } from "../../index.ts";

/** A list with its abridged objects read whole, up to `most` of them. The rest are left out, and counted. */
export async function withLargeObjects<T extends KubeObject>(
  kind: Kind<T>,
  listed: readonly T[],
  cluster: Reader,
  most = Infinity,
): Promise<{ objects: readonly T[]; leftOut: number }> {
  const large = listed.filter(isAbridged);
  if (large.length === 0) return { objects: listed, leftOut: 0 };
  const objects = listed.filter((object) => !isAbridged(object));
  for (const { metadata } of large.slice(0, most)) {
    const whole = await cluster.get(kind, metadata);
    if (whole) objects.push(whole);
  }
  return { objects, leftOut: Math.max(0, large.length - most) };
}
