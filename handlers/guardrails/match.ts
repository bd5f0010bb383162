import type { Guardrail } from "../../apis/guardrail.ts";
import { spellingsOf } from "../../apis/module-address.ts";
import { matchesSelector, type Fault } from "../../index.ts";
import { whiteSpaceFaults } from "../matching/pattern-text.ts";
import { Pattern } from "../matching/pattern.ts";
import { labelSelectorFaults } from "../matching/selector.ts";
import type { Subject } from "../resolved/subject.ts";
import type { Part, Resolved, Runnable } from "../resolved/view.ts";

type MatchSpec = NonNullable<Guardrail["spec"]["match"]>;

/** A Guardrail's `spec.match`, parsed. */
export class Match {
  /** What `matches` needs of the view. */
  readonly parts: readonly Part[];
  /** The parts that cannot be parsed. They match everything, and the other parts still narrow. */
  readonly faults: readonly Fault[];
  /** What admission refuses: those, and patterns that no module can match. A stored one of these just never matches. */
  readonly mistakes: readonly Fault[];
  readonly patternCount: number;
  readonly #namespaceSelector: MatchSpec["namespaceSelector"];
  readonly #objectSelector: MatchSpec["objectSelector"];
  readonly #modules: readonly Pattern[];

  constructor({ namespaceSelector, objectSelector, modules = [] }: MatchSpec = {}) {
    const patterns = modules.map((text) => new Pattern(text));
    const ofNamespace = labelSelectorFaults(namespaceSelector, "spec.match.namespaceSelector");
    const ofObject = labelSelectorFaults(objectSelector, "spec.match.objectSelector");
    const ofModules = patterns.flatMap((pattern, index) => pattern.faultsAt(`spec.match.modules[${index}]`));
    this.faults = [...ofNamespace, ...ofObject, ...ofModules];
    this.mistakes = [...this.faults, ...whiteSpaceFaults(modules, "spec.match.modules")];
    this.#namespaceSelector = ofNamespace.length > 0 ? undefined : namespaceSelector;
    this.#objectSelector = ofObject.length > 0 ? undefined : objectSelector;
    this.#modules = ofModules.length > 0 ? [] : patterns;
    this.patternCount = this.#modules.length;
    this.parts = [
      ...(this.#namespaceSelector ? (["namespace"] as const) : []),
      ...(this.#modules.length > 0 ? (["module"] as const) : []),
    ];
  }

  /** The part of the match that needs no lookup. */
  selects({ metadata }: Runnable): boolean {
    return !this.#objectSelector || matchesSelector(this.#objectSelector, metadata.labels);
  }

  /** The rest of the match, for an object that it selects. */
  matches(view: Resolved): boolean {
    const { namespace, module = "" } = view;
    if (this.#namespaceSelector && !matchesSelector(this.#namespaceSelector, namespace?.metadata.labels)) return false;
    if (this.#modules.length === 0) return true;
    const spellings = (view.spellings ??= spellingsOf(module));
    return this.#modules.some((pattern) => spellings.some((spelling) => pattern.matches(spelling)));
  }

  async appliesTo(subject: Subject): Promise<boolean> {
    const resolved = this.selects(subject.object) && (await subject.resolve(this.parts));
    return resolved ? this.matches(resolved) : false;
  }
}
