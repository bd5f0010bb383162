import { bytesBehind } from "../kube/abridged.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectRef } from "../kube/object.ts";
import { matchesQuery, type Query } from "../kube/reader.ts";

/** This is as many objects as a message names. */
export const namedInMessages = 5;
const maxMebibytesRead = 32;

/** A cache's answer, with each abridged object read live. A search for clashes needs only its first few whole. */
export async function unabridged<T extends KubeObject>(
  kind: Kind<T>,
  found: readonly T[],
  query: Query<T>,
  getLive: (ref: ObjectRef) => Promise<T | undefined>,
): Promise<readonly T[]> {
  if (!kind.maxCachedBytes || !found.some(bytesBehind)) return found;
  const answer: T[] = [];
  let bytesRead = 0;
  for (const object of found) {
    const bytes = bytesBehind(object);
    if (!bytes || (query.expect === "none" && answer.length >= namedInMessages)) answer.push(object);
    else {
      bytesRead += bytes;
      if (bytesRead > maxMebibytesRead * 2 ** 20) {
        throw new Error(`the list needs over ${maxMebibytesRead} MiB of ${kind.plural} that are too large to cache`);
      }
      const whole = await getLive(object.metadata);
      if (whole && matchesQuery(whole, query)) answer.push(whole);
    }
  }
  return answer;
}
