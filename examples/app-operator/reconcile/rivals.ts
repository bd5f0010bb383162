import type { Kind, KubeObject, Reader } from "kube-gatehouse";

export function oldestFirst<T extends KubeObject>(objects: readonly T[]): T[] {
  const created = ({ metadata }: T): number => Date.parse(metadata.creationTimestamp ?? "");
  return objects.toSorted((a, b) => created(a) - created(b));
}

/**
 * Two objects that write the same thing would undo each other's work without end, so only the oldest may.
 * Rivals are looked for in the object's namespace, unless `among` says otherwise.
 */
export async function expectOldest<T extends KubeObject>(
  cluster: Reader,
  kind: Kind<T>,
  { metadata: own }: T,
  contested: string,
  isRival: (other: T) => boolean,
  among: { namespace?: string } = { namespace: own.namespace },
): Promise<void> {
  const all = oldestFirst(await cluster.list(kind, among));
  const first = all.find((other) => other.metadata.uid === own.uid || isRival(other))?.metadata ?? own;
  const name = first.namespace === own.namespace ? first.name : `${first.namespace}/${first.name}`;
  if (first.uid !== own.uid) throw new Error(`${kind.kind} ${name} already has this ${contested}`);
}
