import { isMarked } from "../../apis/keys.ts";
import { nameList, type Fault, type KubeObject, type Reader, type Rule } from "../../index.ts";

/** "Configuration team/a" or "3 Configurations (team/a, …)", for each kind among the objects. */
export function describeObjects(objects: readonly KubeObject[]): string {
  const phrases = [...new Set(objects.map(({ kind }) => kind))].map((kind) => {
    const names = objects
      .filter((object) => object.kind === kind)
      .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
    return names.length === 1 ? `${kind} ${names[0]}` : `${names.length} ${kind}s (${nameList(names)})`;
  });
  return phrases.join(" and ");
}

/** A rule that refuses to delete an object while it has users, unless it carries the annotation. */
export function deleteGuard<T extends KubeObject>(guard: {
  id: string;
  description: string;
  annotation: string;
  users: (object: T, cluster: Reader) => Promise<readonly KubeObject[]>;
}): Rule<T> {
  const { id, description, annotation, users } = guard;
  return {
    id,
    description,
    on: ["delete"],
    fix: `Remove or change its users first, or annotate it with ${annotation}=true.`,
    override: `Annotation \`${annotation}: "true"\`.`,
    async check({ object }, cluster): Promise<Fault | undefined> {
      const found = isMarked(object, annotation) ? [] : await users(object, cluster);
      return found.length === 0
        ? undefined
        : { field: "metadata.name", message: `it is used by ${describeObjects(found)}` };
    },
  };
}
