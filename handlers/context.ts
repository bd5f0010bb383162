import { CloudResource } from "../apis/cloud-resource.ts";
import { Configuration, configurationsReadingContext } from "../apis/configuration.ts";
import { Context } from "../apis/context.ts";
import { specExcess } from "../apis/limits.ts";
import type { RunSpec } from "../apis/references.ts";
import { planVersionKey, Revision } from "../apis/revision.ts";
import { variable } from "../apis/variables.ts";
import { defineHandler, isAbridged, sameJson, type Fault, type Reader } from "../index.ts";
import { deleteGuard, describeObjects } from "./checks/in-use.ts";
import { limitsOf } from "./checks/limits.ts";
import { runnablesWhere } from "./guardrails/impact.ts";
import { breaksGuardrails, impactReads } from "./guardrails/source-edits.ts";
import type { Runnable } from "./resolved/view.ts";

function readers({ metadata }: Context, cluster: Reader): Promise<readonly Configuration[]> {
  return cluster.list(Configuration, { where: configurationsReadingContext(metadata.name), expect: "none" });
}

export const contextHandler = defineHandler(Context, {
  reads: impactReads,
  limits: limitsOf<Context>("context", specExcess),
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
    breaksGuardrails(Context, { field: "spec.variables", users: readersOfChangedKeys }),
    deleteGuard({ id: "context/in-use", description: "No Configuration reads from it.", users: readers }),
  ],
});

async function readersOfChangedKeys(
  old: Context | undefined,
  next: Context | undefined,
  cluster: Reader,
): Promise<Runnable[]> {
  const [before = {}, after = {}] = [old?.spec?.variables, next?.spec?.variables];
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => !sameJson(variable(before, key), variable(after, key)),
  );
  const keys = new Set(changed);
  const reads = (spec?: RunSpec): boolean =>
    !!spec?.valueFrom?.some(({ context, key }) => context === next?.metadata.name && keys.has(key));
  const revisions = (await cluster.list(Revision, { expect: "none" })).filter(({ spec }) => reads(spec?.configuration));
  const versions = new Set(revisions.map(({ spec }) => spec && planVersionKey(spec.plan)));
  return runnablesWhere(
    cluster,
    ({ kind, spec }) =>
      reads(spec) || (kind === CloudResource.kind && versions.has(spec?.plan && planVersionKey(spec.plan))),
  );
}

function* keysInUse(keys: string[], { metadata }: Context, configurations: readonly Configuration[]): Generator<Fault> {
  const using = new Map(keys.map((key) => [key, new Set<Configuration>()]));
  for (const configuration of configurations) {
    for (const { context, key } of configuration.spec?.valueFrom ?? []) {
      if (context === metadata.name) using.get(key)?.add(configuration);
    }
  }
  for (const [key, users] of using) {
    if (users.size > 0)
      yield { field: `spec.variables.${key}`, message: `this key is read by ${describeObjects([...users])}` };
  }
  const large = configurations.filter(isAbridged);
  if (large.length > 0)
    yield { field: "spec.variables", message: `a dropped key may be read by ${describeObjects(large)}` };
}
