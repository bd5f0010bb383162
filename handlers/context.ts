import { anyKey } from "../apis/configuration-trim.ts";
import { Configuration, configurationsReadingContext } from "../apis/configuration.ts";
import { Context, contextExcess } from "../apis/context.ts";
import { annotations } from "../apis/keys.ts";
import { boundedName } from "../apis/limits.ts";
import { defineHandler, type Fault, type Reader } from "../index.ts";
import { deleteGuard, describeObjects } from "./checks/in-use.ts";
import { limitsOf } from "./checks/limits.ts";

function readers({ metadata }: Context, cluster: Reader): Promise<readonly Configuration[]> {
  return cluster.list(Configuration, { where: configurationsReadingContext(metadata.name), expect: "none" });
}

export const contextHandler = defineHandler(Context, {
  reads: [Configuration],
  limits: limitsOf<Context>("context", contextExcess),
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
        return dropped.length > 0 ? keysInUse(dropped, object, await readers(object, cluster)) : undefined;
      },
    },
    deleteGuard({
      id: "context/in-use",
      description: "No Configuration reads from it.",
      annotation: annotations.orphan,
      users: readers,
      isListedByConfigurations: true,
    }),
  ],
});

function* keysInUse(keys: string[], { metadata }: Context, configurations: readonly Configuration[]): Generator<Fault> {
  const using = new Map([anyKey, ...keys].map((key) => [boundedName(key), new Set<Configuration>()]));
  for (const configuration of configurations) {
    for (const { context, key } of configuration.spec?.valueFrom ?? []) {
      if (context === metadata.name) using.get(key)?.add(configuration);
    }
  }
  for (const key of keys) {
    const users = [...(using.get(boundedName(key)) ?? [])];
    if (users.length > 0)
      yield { field: `spec.variables.${key}`, message: `this key is read by ${describeObjects(users)}` };
  }
  const unknown = [...(using.get(anyKey) ?? [])];
  if (unknown.length > 0) {
    yield { field: "spec.variables", message: `a dropped key may be read by ${describeObjects(unknown)}` };
  }
}
