import { annotations, isMarked } from "../../apis/keys.ts";
import { isAbridged, type Fault, type Kind, type KubeObject, type Reader, type Rule } from "../../index.ts";

const namesShown = 5;

/** "Configuration team/a" or "3 Configurations (team/a, …)", for each kind among the objects. */
export function describeObjects(objects: readonly KubeObject[]): string {
  const phrases = [...new Set(objects.map(({ kind }) => kind))].map((kind) => {
    const ofKind = objects.filter((object) => object.kind === kind);
    const names = ofKind.slice(0, namesShown).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    const rest = ofKind.length > namesShown ? ` and ${ofKind.length - namesShown} more` : "";
    return ofKind.length === 1 ? `${kind} ${names[0]}` : `${ofKind.length} ${kind}s (${names.join(", ")}${rest})`;
  });
  return phrases.join(" and ");
}

/** A rule that refuses to delete an object while it has users, unless it carries the annotation. */
export function deleteGuard<T extends KubeObject>(guard: {
  id: string;
  description: string;
  annotation?: string;
  users: (object: T, cluster: Reader) => Promise<readonly KubeObject[]>;
}): Rule<T> {
  const { id, description, annotation = annotations.orphan, users } = guard;
  return {
    id,
    description,
    on: ["delete"],
    fix: `Remove or change its users first, or annotate it with ${annotation}=true.`,
    override: `Annotation \`${annotation}: "true"\`.`,
    async check({ object }, cluster): Promise<Fault | void> {
      if (isMarked(object, annotation)) return;
      const found = await users(object, cluster);
      if (found.length > 0) return { field: "metadata.name", message: `it is used by ${describeObjects(found)}` };
    },
  };
}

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
