import type { Policy } from "../../apis/policy.ts";
import type { Selector } from "../../apis/references.ts";
import { matchesSelector, type Fault, type LabelSelector } from "../../index.ts";
import { PatternSet } from "./pattern-set.ts";
import { patternProblem } from "./pattern.ts";
import {
  emptyHalves,
  hasRequirements,
  labelSelectorFaults,
  missedHalf,
  selectorFaults,
  type Labels,
} from "./selector.ts";

interface Constraint {
  policy: string;
  selector: Selector | undefined;
  allowed: readonly string[];
}

/** One entry of a Policy's `defaults` that has variables. */
export interface Defaults {
  policy: string;
  variables: Record<string, unknown>;
  modules: readonly string[];
  /** Absent when it would match every Namespace. */
  namespace: LabelSelector | undefined;
}

export const modulesPath = "spec.constraints.modules";

const prepared = new WeakMap<readonly Policy[], Policies>();

/** All the Policies, arranged for looking up one Configuration quickly. */
export class Policies {
  /** Whether a verdict on a module can depend on the labels of its Namespace. */
  readonly readNamespaces: boolean;
  /** Stored Policies that admission would have refused, with the first reason for each. */
  readonly unparsable: { policy: string; fault: Fault }[] = [];
  readonly #constraints: Constraint[] = [];
  readonly #allowing: PatternSet<Constraint>;
  readonly #defaults: Defaults[] = [];
  readonly #defaulting: PatternSet<Defaults>;

  /** A cache's list stays the same array until a Policy changes, so this work is done once a change. */
  static of(policies: readonly Policy[]): Policies {
    let result = prepared.get(policies);
    if (!result) prepared.set(policies, (result = new Policies(policies)));
    return result;
  }

  private constructor(policies: readonly Policy[]) {
    for (const { metadata, spec } of policies) {
      const [policy, modules] = [metadata.name, spec?.constraints?.modules];
      const [fault] = [
        ...selectorFaults(modules?.selector, `${modulesPath}.selector`),
        ...defaultsFaults(spec).flatMap(({ patterns, namespace }) => [...patterns, ...namespace]),
      ];
      if (fault) this.unparsable.push({ policy, fault });
      if (modules) this.#constraints.push({ policy, selector: modules.selector, allowed: modules.allowed ?? [] });
      for (const { selector, variables = {} } of spec?.defaults ?? []) {
        const namespace = selector.namespace && hasRequirements(selector.namespace) ? selector.namespace : undefined;
        if (Object.keys(variables).length > 0)
          this.#defaults.push({ policy, variables, modules: selector.modules ?? [], namespace });
      }
    }
    this.readNamespaces = this.#constraints.some(({ selector }) => selector?.namespace);
    this.#allowing = new PatternSet(
      this.#constraints.flatMap((one) => one.allowed.map((pattern) => [pattern, one] as const)),
    );
    this.#defaulting = new PatternSet(
      this.#defaults.flatMap((one) => one.modules.map((pattern) => [pattern, one] as const)),
    );
  }

  /** A module passes if a Policy that selects the Configuration allows it, or if none selects it. */
  allow(module: string, namespace: Labels, resource: Labels): boolean {
    const selects = ({ selector }: Constraint): boolean => !selector || !missedHalf(selector, namespace, resource);
    return this.#allowing.ownersOf(module).some(selects) || !this.#constraints.some(selects);
  }

  /** The names of the Policies that limit modules, if none of them allows this one. */
  allRefusing(module: string): string[] {
    const canSelect = ({ selector }: Constraint): boolean => emptyHalves(selector, "").length === 0;
    if (this.#allowing.ownersOf(module).some(canSelect)) return [];
    return this.#constraints.filter(canSelect).map(({ policy }) => policy);
  }

  selecting(namespace: Labels, resource: Labels): Constraint[] {
    return this.#constraints.filter(({ selector }) => !missedHalf(selector, namespace, resource));
  }

  /** The entries that apply, in order. The Namespace is read only if one of them depends on it. */
  async defaultsFor(module: string, readNamespace: () => Promise<Labels>): Promise<Defaults[]> {
    if (this.#defaults.length === 0) return [];
    const matched = new Set(this.#defaulting.ownersOf(module));
    const entries = this.#defaults.filter((entry) => entry.modules.length === 0 || matched.has(entry));
    const labels = entries.some(({ namespace }) => namespace) ? await readNamespace() : undefined;
    return entries.filter(({ namespace }) => !namespace || matchesSelector(namespace, labels));
  }
}

export function patternFaults(patterns: readonly string[] = [], path: string): Fault[] {
  return patterns.flatMap((pattern, index) => {
    const problem = patternProblem(pattern);
    return problem ? [{ field: `${path}[${index}]`, message: `this is not an RE2 pattern: ${problem}` }] : [];
  });
}

/** What cannot be parsed in the selector of each entry of `spec.defaults`. */
export function defaultsFaults(spec: Policy["spec"]): { patterns: Fault[]; namespace: Fault[] }[] {
  return (spec?.defaults ?? []).map(({ selector }, index) => ({
    patterns: patternFaults(selector.modules, `spec.defaults[${index}].selector.modules`),
    namespace: labelSelectorFaults(selector.namespace, `spec.defaults[${index}].selector.namespace`),
  }));
}
