import { pastLimitOf } from "../../apis/limits.ts";
import { modulesPath, type Policy } from "../../apis/policy.ts";
import type { Selector } from "../../apis/references.ts";
import type { Variables } from "../../apis/variables.ts";
import { matchesSelector, nameList, sameJson, type Fault, type LabelSelector } from "../../index.ts";
import { PatternSet } from "./pattern-set.ts";
import { Pattern } from "./pattern.ts";
import {
  emptySelectorFaults,
  hasRequirements,
  labelSelectorFaults,
  selectorFaults,
  unmatchedSelector,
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
  variables: Variables;
  modules: readonly string[];
  /** Absent when it would match every Namespace. */
  namespace: LabelSelector | undefined;
}

const prepared = new WeakMap<readonly Policy[], Policies>();
let latest: Policies | undefined;

/** All the Policies, arranged for looking up one Configuration quickly. */
export class Policies {
  /** Whether a verdict on a module can depend on the labels of its Namespace. */
  readonly readsNamespaces: boolean;
  /** Stored Policies that admission would have refused, with the first reason for each. */
  readonly unparsable: { policy: string; fault: Fault }[] = [];
  readonly #policies: readonly Policy[];
  /** Each pattern by its text. The next arrangement takes over those still in use, so each is compiled once. */
  readonly #patterns = new Map<string, Pattern>();
  readonly #constraints: Constraint[] = [];
  readonly #allowing: PatternSet<Constraint>;
  readonly #defaults: Defaults[] = [];
  readonly #defaulting: PatternSet<Defaults>;
  #summaryOfAll: string | undefined;

  /** The stored Policies. They are arranged again only when one has changed, however often they are read. */
  static of(policies: readonly Policy[]): Policies {
    let result = prepared.get(policies);
    if (!result) {
      result = latest && latest.#wasMadeFrom(policies) ? latest : new Policies(policies);
      prepared.set(policies, (latest = result));
    }
    return result;
  }

  /** The pattern with this text. If a stored Policy has it, it may already be compiled. */
  static pattern(text: string): Pattern {
    return (latest && latest.#patterns.get(text)) ?? new Pattern(text);
  }

  /** For Policies that are only proposed. Use `Policies.of` for those that are stored. */
  constructor(policies: readonly Policy[]) {
    this.#policies = policies;
    for (const object of policies) {
      const [policy, modules] = [object.metadata.name, object.spec?.constraints?.modules];
      const [fault] = this.#faultsOf(object);
      if (fault) this.unparsable.push({ policy, fault });
      if (modules) this.#constraints.push({ policy, selector: modules.selector, allowed: modules.allowed ?? [] });
      for (const { selector, variables = {} } of object.spec?.defaults ?? []) {
        const namespace = selector.namespace && hasRequirements(selector.namespace) ? selector.namespace : undefined;
        if (Object.keys(variables).length > 0)
          this.#defaults.push({ policy, variables, modules: selector.modules ?? [], namespace });
      }
    }
    this.readsNamespaces = this.#constraints.some(({ selector }) => selector?.namespace);
    this.#allowing = new PatternSet(
      this.#constraints.flatMap((one) => one.allowed.map((text) => [this.#pattern(text), one] as const)),
    );
    this.#defaulting = new PatternSet(
      this.#defaults.flatMap((one) => one.modules.map((text) => [this.#pattern(text), one] as const)),
    );
  }

  /** A module passes if a Policy that selects the Configuration allows it, or if none selects it. */
  allow(module: string, namespace: Labels, resource: Labels): boolean {
    // A Policy can have thousands of patterns, and its selector is tested once for them all.
    const known = new Map<Constraint, boolean>();
    const selects = (one: Constraint): boolean => {
      if (one.selector && !known.has(one)) known.set(one, !unmatchedSelector(one.selector, namespace, resource));
      return known.get(one) ?? true;
    };
    return this.#allowing.matchesAny(module, selects) || !this.#constraints.some(selects);
  }

  /** The names of the Policies that limit modules, if none of them allows this one. */
  allRefusing(module: string): string[] {
    const canSelect = ({ selector }: Constraint): boolean => emptySelectorFaults(selector, "").length === 0;
    if (this.#allowing.matchesAny(module, canSelect)) return [];
    return this.#constraints.filter(canSelect).map(({ policy }) => policy);
  }

  /** Names the Policies that select a Configuration, and what they allow. */
  summary(namespace: Labels, resource: Labels): string {
    const selecting = this.#constraints.filter(({ selector }) => !unmatchedSelector(selector, namespace, resource));
    if (selecting.length < this.#constraints.length) return summaryOf(selecting);
    return (this.#summaryOfAll ??= summaryOf(selecting));
  }

  /** The entries that apply, in order. The Namespace is read only if one of them depends on it. */
  async defaultsFor(module: string, readNamespace: () => Promise<Labels>): Promise<Defaults[]> {
    if (this.#defaults.length === 0) return [];
    const matched = this.#defaulting.ownersOf(module);
    const entries = this.#defaults.filter((entry) => entry.modules.length === 0 || matched.has(entry));
    const labels = entries.some(({ namespace }) => namespace) ? await readNamespace() : undefined;
    return entries.filter(({ namespace }) => !namespace || matchesSelector(namespace, labels));
  }

  #wasMadeFrom(policies: readonly Policy[]): boolean {
    const comparable = (policy: Policy | undefined): unknown =>
      policy && [policy.metadata.name, policy.spec, pastLimitOf(policy)];
    return (
      policies.length === this.#policies.length &&
      policies.every((policy, index) => sameJson(comparable(policy), comparable(this.#policies[index])))
    );
  }

  #pattern(text: string): Pattern {
    const pattern = this.#patterns.get(text) ?? Policies.pattern(text);
    this.#patterns.set(text, pattern);
    return pattern;
  }

  /** What leaves a Policy's effect unknown. An allowed pattern that does not compile only fails to allow. */
  *#faultsOf(policy: Policy): Generator<Fault> {
    const pastLimit = pastLimitOf(policy);
    if (pastLimit) yield pastLimit;
    yield* selectorFaults(policy.spec?.constraints?.modules?.selector, `${modulesPath}.selector`);
    for (const [entry, { selector }] of (policy.spec?.defaults ?? []).entries()) {
      const path = `spec.defaults[${entry}].selector`;
      yield* (selector.modules ?? []).flatMap((text, index) =>
        this.#pattern(text).faultsAt(`${path}.modules[${index}]`),
      );
      yield* labelSelectorFaults(selector.namespace, `${path}.namespace`);
    }
  }
}

function summaryOf(constraints: readonly Constraint[]): string {
  const names = nameList(constraints.map(({ policy }) => policy));
  const patterns = new Set<string>();
  for (const { allowed } of constraints) for (const pattern of allowed) patterns.add(pattern);
  const who = constraints.length === 1 ? `Policy ${names}, which allows` : `Policies ${names}, which allow`;
  return `${who} ${nameList([...patterns], 3) || "nothing"}`;
}
