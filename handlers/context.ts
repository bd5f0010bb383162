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
        if (dropped.length === 0) return;
        const using = new Map(dropped.map((key) => [key, new Set<Configuration>()]));
        for (const configuration of await readers(object, cluster)) {
          for (const { context, key } of configuration.spec?.valueFrom ?? []) {
            if (context === object.metadata.name) using.get(key)?.add(configuration);
          }
        }
        return [...using]
          .filter(([, users]) => users.size > 0)
          .map(([key, users]) => ({
            field: `spec.variables.${key}`,
            message: `this key is read by ${describeObjects([...users])}`,
          }));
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
