import { Configuration } from "../../apis/configuration.ts";
import { Guardrail } from "../../apis/guardrail.ts";
import { Waiver } from "../../apis/waiver.ts";
import type { IndexMatch, Kind, KubeObject, Reader, Rule, Source } from "../../index.ts";
import { resolvedReads } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import { breachesBy, changesNothing, type Change } from "./impact.ts";
import { prepare } from "./prepared.ts";

type Query<T extends KubeObject> = { where?: IndexMatch<T> };

/** What a search for the objects that Guardrails refuse may look up. */
export const impactReads: readonly Source[] = [Guardrail, Waiver, Configuration, ...resolvedReads];

/** The rule that warns when an edit of a source of variables makes Guardrails refuse stored objects. */
export function breaksGuardrails<T extends KubeObject>(
  kind: Kind<T>,
  source: Pick<Change, "field" | "rewritten"> &
    Pick<Rule, "on"> & {
      /** The stored objects that the edit may touch. */
      users: (old: T | undefined, next: T | undefined, cluster: Reader) => Promise<readonly Runnable[]>;
    },
): Rule<T> {
  return {
    id: `${kind.kind.toLowerCase()}/breaks-guardrails`,
    severity: "warn",
    on: source.on,
    description: "The change makes no Guardrail refuse a stored Configuration or CloudResource that it admits now.",
    fix: "Undo the change, or mend or waive them. The audit command lists them all.",
    async check(request, cluster) {
      const stored = changesNothing(request) ? [] : await cluster.list(Guardrail);
      const denying = stored.filter(({ spec }) => spec.mode !== "warn");
      if (denying.length === 0) return;
      const { operation, object, oldObject } = request;
      const [old, next] = operation === "delete" ? [object, undefined] : [oldObject, object];
      const [before, after] = [old, next].map((one) => replacing(kind, object.metadata.name, one, cluster));
      const candidates = await source.users(old, next, cluster);
      return breachesBy({ ...source, candidates, before, after: after as Reader }, await prepare(denying));
    },
  };
}

/** The cluster with one object of a cluster-scoped kind put in, or taken out. */
function replacing<T extends KubeObject>(kind: Kind<T>, name: string, given: T | undefined, cluster: Reader): Reader {
  const object = given && ((kind.trim?.(given) ?? given) as T);
  // Work that is derived from a list is remembered by its array, so each is made once.
  const lists = new Map<string | undefined, Promise<readonly T[]>>();
  const listWithObject = async (query?: Query<T>): Promise<T[]> => {
    const others = (await cluster.list(kind, query)).filter(({ metadata }) => metadata.name !== name);
    const isListed = object && (query?.where?.values(object).includes(query.where.value) ?? true);
    return isListed ? [...others, object].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1)) : others;
  };
  const reader = {
    // `giveWay` finds the review in the reader's own fields.
    ...cluster,
    get: (wanted: Kind<T>, ref: { name: string }) =>
      wanted === kind && ref.name === name ? Promise.resolve(object) : cluster.get(wanted, ref),
    list(wanted: Kind<T>, query?: Query<T>) {
      if (wanted !== kind) return cluster.list(wanted, query);
      if (!lists.has(query?.where?.value)) lists.set(query?.where?.value, listWithObject(query));
      return lists.get(query?.where?.value);
    },
  };
  return reader as Reader;
}
