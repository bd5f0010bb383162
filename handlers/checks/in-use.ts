import { Configuration, configurationsNamingTooMany } from "../../apis/configuration.ts";
import { isMarked } from "../../apis/keys.ts";
import type { Fault, KubeObject, Reader, Rule } from "../../index.ts";

const namesShown = 5;

/** "Configuration team/a" or "3 Configurations (team/a, …)", for each kind among the objects. */
export function describeObjects(objects: readonly KubeObject[]): string {
  const groups = new Map<string, { names: string[]; count: number }>();
  for (const { kind, metadata } of objects) {
    let group = groups.get(kind);
    if (!group) groups.set(kind, (group = { names: [], count: 0 }));
    if (group.count++ < namesShown) group.names.push(`${metadata.namespace}/${metadata.name}`);
  }
  const phrases = [...groups].map(([kind, { names, count }]) => {
    const rest = count > namesShown ? ` and ${count - namesShown} more` : "";
    return count === 1 ? `${kind} ${names[0]}` : `${count} ${kind}s (${names.join(", ")}${rest})`;
  });
  return phrases.join(" and ");
}

/** A rule that refuses to delete an object while it has users, unless it carries the annotation. */
export function deleteGuard<T extends KubeObject>(guard: {
  id: string;
  description: string;
  annotation: string;
  users: (object: T, cluster: Reader) => Promise<readonly KubeObject[]>;
  /** True if Configurations list objects of this kind by name, and so can name more of them than a cache keeps. */
  isListedByConfigurations?: boolean;
}): Rule<T> {
  const { id, description, annotation, users } = guard;
  return {
    id,
    description,
    on: ["delete"],
    fix: `Remove or change its users first, or annotate it with ${annotation}=true.`,
    override: `Annotation \`${annotation}: "true"\`.`,
    async check({ object }, cluster): Promise<Fault | undefined> {
      if (isMarked(object, annotation)) return undefined;
      const found = await users(object, cluster);
      if (found.length > 0) return { field: "metadata.name", message: `it is used by ${describeObjects(found)}` };
      if (!guard.isListedByConfigurations) return undefined;
      const unknown = await cluster.list(Configuration, {
        where: configurationsNamingTooMany(object.kind),
        expect: "none",
      });
      if (unknown.length === 0) return undefined;
      const message = `it may be used by ${describeObjects(unknown)}, whose list of names is past the limit`;
      return { field: "metadata.name", message };
    },
  };
}
