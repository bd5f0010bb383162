import { RE2JS } from "re2js";
import type { Fault } from "../../index.ts";
import { requiredText, solePrefix, type RequiredText } from "./pattern-text.ts";

interface Program {
  test(module: string): boolean;
}

/**
 * One module pattern, in Go's syntax and matched in linear time. A native RegExp would misread some patterns, and could
 * take seconds on others. Compiling costs far more time and memory than matching, so it waits until it is needed.
 */
export class Pattern {
  readonly text: string;
  #required: RequiredText | undefined;
  #program: Program | undefined;
  /** Null once the pattern is known to compile. */
  #problem: string | null | undefined;

  constructor(text: string) {
    this.text = text;
  }

  get required(): RequiredText {
    return (this.#required ??= requiredText(this.text));
  }

  /** Why it does not compile. The program is not kept, since most patterns are never tried on any module. */
  get problem(): string | undefined {
    if (this.#problem === undefined) this.#compile();
    return this.#problem ?? undefined;
  }

  faultsAt(field: string): Fault[] {
    return this.problem ? [{ field, message: `this is not an RE2 pattern: ${this.problem}` }] : [];
  }

  /** Searches anywhere in the module. A pattern that does not compile matches nothing. */
  matches(module: string): boolean {
    if (!this.#problem) this.#program ??= this.#compile();
    return this.#program?.test(module) ?? false;
  }

  #compile(): Program | undefined {
    this.#problem = null;
    const prefix = solePrefix(this.text);
    // V8 compares two strings several times faster than it runs `startsWith`.
    if (prefix !== undefined) return { test: (module) => module.slice(0, prefix.length) === prefix };
    try {
      return RE2JS.compile(this.text);
    } catch (error) {
      this.#problem = (error as Error).message.replace(/^error parsing regexp: /, "");
      return undefined;
    }
  }
}
