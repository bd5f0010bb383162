import { computed, normalized, numberOf, unescaped, unindented } from "./hcl-literals.ts";
import { limits } from "./limits.ts";

export const identifier = /[\p{ID_Start}_][\p{ID_Continue}-]*/uy;
const inlineSpace = /(?:[ \t]+|\/\*[^]*?\*\/)*/y;
const anySpace = /(?:[ \t]+|\/\*[^]*?\*\/|\r?\n|(?:#|\/\/)[^\n]*)*/y;
export const lineEnd = /\r?\n|(?:#|\/\/)[^\n]*|$/y;
const opener = new RegExp(String.raw`["([{]|<<-?${identifier.source}\r?\n`, "uy");
const quotedText = /(?:[^"\\$%\r\n]+|\$\$\{|%%\{|[$%](?!\{)|\\[^\r\n])*/y;
const heredocLine = /(?:[^$%\r\n]+|\$\$\{|%%\{|[$%](?!\{))*(?:\r?\n)?/y;
const lineOfOneWord = /[^\P{White_Space}\r\n]*(\P{White_Space}+)[^\P{White_Space}\r\n]*(?=\r?\n)/uy;
const keywords = new Map<string, unknown>(Object.entries({ true: true, false: false, null: null }));

/**
 * Reads HCL's expressions and gives the values of literals. Any other expression is passed over, and is `computed`.
 * It throws a SyntaxError at what Terraform would refuse, and a RangeError past a limit. No error quotes a value.
 */
export class HclReader {
  position = 0;
  /** Set by what may leave a part of an expression unevaluated, as `?:` and `for` do. */
  hasBranches = false;
  readonly #text: string;
  readonly #named: (name: string, args?: unknown[]) => unknown;
  readonly #separator: RegExp;
  /** At the top and in braces, a line break ends an expression. In other brackets it is a space. */
  #space = inlineSpace;
  #depth = 0;
  #values = 0;

  /** `named` gives the value of a name, or of a call. `separator` is what follows each attribute of an object. */
  constructor(text: string, named: (name: string, args?: unknown[]) => unknown, separator = /,|(?=\r?\n|#|\/\/)/y) {
    this.#text = text;
    this.#named = named;
    this.#separator = separator;
  }

  /** Moves to the next word, on whichever line it is, and gives its first character. */
  peek(): string | undefined {
    this.#take(anySpace);
    return this.#text[this.position];
  }

  expect(word: RegExp, what: string): string {
    const found = this.#accept(word);
    if (found === undefined) throw new SyntaxError(`expected ${what}`);
    return found;
  }

  expression(): unknown {
    let value = this.#operand();
    for (let operator; (operator = this.#accept(/&&|\|\||[=!]=|[<>]=?|[-+*%?]|\/(?!\/)/y)); value = computed) {
      this.hasBranches ||= /[&|?]/.test(operator);
      if (operator === "?") this.#until(/:/y, "a colon", () => this.expression(), this.#space);
      this.#operand();
    }
    return value;
  }

  #operand(): unknown {
    this.#count();
    const signs = this.#accept(/[-!](?:\s*[-!])*/y);
    let value = this.#term();
    for (let step; (step = this.#accept(/\.(?!\.\.)|\[/y)); value = computed) {
      this.#count();
      const splat = (): string | undefined => this.#accept(/\*/y);
      const index = step === "[" ? this.#until(/]/y, "]", () => splat() ?? this.expression()) : splat();
      if (step === "." && !index && !this.#accept(/\d+/y)) this.expect(identifier, "a name");
      this.hasBranches ||= index === "*";
    }
    if (!signs) return value;
    return signs === "-" && (typeof value === "number" || typeof value === "bigint") ? -value : computed;
  }

  #term(): unknown {
    const opening = this.#accept(opener);
    if (opening === "(") return this.#until(/\)/y, ")", () => this.expression());
    if (opening === "[") return this.#until(/]/y, "a comma or ]", () => this.#for() ?? ifKnown(this.#items()));
    if (opening === "{") return this.#until(/}/y, "a comma or }", () => this.#for() ?? this.#object());
    if (opening) return opening === '"' ? this.#quoted() : this.#heredoc(opening);
    const numeral = this.#take(/\d+(?:\.\d+|\.(?=e[-+]?\d))?(?:e[-+]?\d+)?/iy);
    if (numeral) return numberOf(numeral);
    const name = this.expect(identifier, "a value, with any string in double quotes");
    while (this.#accept(/::/y)) this.expect(identifier, "a name");
    const args = this.#accept(/\(/y) ? this.#until(/\)/y, "a comma or )", () => this.#items()) : undefined;
    return !args && keywords.has(name) ? keywords.get(name) : this.#named(name, args);
  }

  #items(): unknown[] {
    const items: unknown[] = [];
    while (this.peek() !== "]" && this.peek() !== ")") {
      items.push(this.expression());
      if (!this.#accept(/,/y)) break;
    }
    if (this.#accept(/\.\.\./y)) items.push(computed);
    return items;
  }

  #object(): unknown {
    const entries: [unknown, unknown][] = [];
    this.#space = inlineSpace;
    while (this.peek() !== "}") {
      const key = this.#key();
      entries.push([typeof key === "string" ? key : computed, this.expression()]);
      if (this.#accept(this.#separator) === undefined) break;
    }
    return entries.some((entry) => entry.includes(computed)) ? computed : Object.fromEntries(entries);
  }

  /** A bare name stands for itself. Any other key is an expression. */
  #key(): unknown {
    const start = this.position;
    const name = this.#take(identifier);
    if (name && this.#accept(/=(?!=)|:(?!:)/y)) return normalized(name);
    this.position = start;
    const key = this.expression();
    this.expect(/[=:]/y, "= after the key");
    return key;
  }

  #for(): typeof computed | undefined {
    return this.#accept(/for(?![\p{ID_Continue}-])/uy) ? this.#clauses() : undefined;
  }

  /** Passes over the expressions of a loop or a directive, without checking the order of the words between them. */
  #clauses(): typeof computed {
    this.hasBranches = true;
    do this.expression();
    while (this.#accept(/[,:]|=>|in|(?:\.\.\.\s*)?if/y));
    this.#accept(/\.\.\./y);
    return computed;
  }

  #quoted(): unknown {
    const text = this.#take(quotedText) ?? "";
    const value = text.replace(/\$\$\{|%%\{|\\(?:u[\da-fA-F]{4}|U[\da-fA-F]{8}|[^])/g, unescaped);
    let isPlain = true;
    for (; this.#interpolation(); isPlain = false) this.#take(quotedText);
    if (!this.#take(/"/y)) throw new SyntaxError("a string is not closed on its line");
    return isPlain ? normalized(value) : computed;
  }

  #heredoc(opening: string): unknown {
    const [start, marker] = [this.position, opening.replace(/^<<-?/, "").trimEnd()];
    let isPlain = true;
    for (let end = start; ; end = this.position) {
      lineOfOneWord.lastIndex = end;
      if (this.#text[end - 1] === "\n" && lineOfOneWord.exec(this.#text)?.[1] === marker) {
        this.position = lineOfOneWord.lastIndex;
        const text = isPlain ? this.#text.slice(start, end).replace(/\$\$\{|%%\{/g, unescaped) : undefined;
        return text === undefined ? computed : opening.startsWith("<<-") ? unindented(text) : normalized(text);
      }
      this.#count();
      if (this.#interpolation()) isPlain = false;
      else if (!this.#take(heredocLine)) break;
    }
    this.position = start - 1;
    throw new SyntaxError("a heredoc is not closed by its word and a line break");
  }

  /** Passes over a `${…}` or a `%{…}`. */
  #interpolation(): boolean {
    const opening = this.#take(/\$\{~?|%\{~?(?:\s*(?:if|for))?/y);
    if (opening) this.#until(/~?}/y, "}", () => (opening.startsWith("$") ? this.expression() : this.#clauses()));
    return opening !== undefined;
  }

  /** Reads one level deeper, and then the word that closes it. */
  #until<T>(closing: RegExp, what: string, read: () => T, space = anySpace): T {
    if (++this.#depth > limits.hcl.depth) throw new RangeError(`it has more than ${limits.hcl.depth} levels`);
    const outer = this.#space;
    this.#space = space;
    const value = read();
    this.expect(closing, what);
    this.#space = outer;
    this.#depth--;
    return value;
  }

  #count(): void {
    if (++this.#values > limits.hcl.values) throw new RangeError(`it has more than ${limits.hcl.values} values`);
  }

  #accept(word: RegExp): string | undefined {
    this.#take(this.#space);
    return this.#take(word);
  }

  #take(word: RegExp): string | undefined {
    word.lastIndex = this.position;
    if (!word.test(this.#text)) return undefined;
    return this.#text.slice(this.position, (this.position = word.lastIndex));
  }
}

function ifKnown(items: unknown[]): unknown {
  return items.includes(computed) ? computed : items;
}
