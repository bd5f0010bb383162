import { Configuration, configurationsReadingContext } from "../apis/configuration.ts";
import { Context } from "../apis/context.ts";
import { annotations } from "../apis/keys.ts";
import { defineHandler, type Reader } from "../index.ts";
import { deleteGuard, describeObjects } from "./checks/in-use.ts";

function readers({ metadata }: Context, cluster: Reader): Promise<readonly Configuration[]> {
  return cluster.list(Configuration, { where: configurationsReadingContext(metadata.name), expect: "none" });
}

export const contextHandler = defineHandler(Context, {
  reads: [Configuration],
  rules: [
    {
      id: "context/variables",
      description: "Each variable has a description and a value, neither of them null.",
      fix: "Write each variable as {description: …, value: …}.",
      *check({ object: { spec } }) {
        for (const [key, variable] of Object.entries(spec?.variables ?? {})) {
          for (const member of ["description", "value"]) {
            if ((variable[member] ?? null) === null)
              yield { field: `spec.variables.${key}.${member}`, message: "a value is required" };
          }
        }
      },
    },
    {
      id: "context/key-in-use",
      severity: "warn",
      on: ["update"],
      description: "The update drops no key that a Configuration reads.",
      fix: "Keep the key until they have stopped reading it.",
      async check({ object, oldObject }, cluster) {
        const kept = object.spec?.variables ?? {};
        const dropped = Object.keys(oldObject?.spec?.variables ?? {}).filter((key) => !Object.hasOwn(kept, key));
        const configurations = dropped.length > 0 ? await readers(object, cluster) : [];
        return dropped.flatMap((key) => {
          const using = configurations.filter(({ spec }) =>
            spec?.valueFrom?.some((entry) => entry.context === object.metadata.name && entry.key === key),
          );
          return using.length > 0
            ? [{ field: `spec.variables.${key}`, message: `this key is read by ${describeObjects(using)}` }]
            : [];
        });
      },
    },
    deleteGuard({
      id: "context/in-use",
      description: "No Configuration reads from it.",
      annotation: annotations.orphan,
      users: readers,
    }),
  ],
});
