import { computed } from "./hcl-literals.ts";
import { HclReader, identifier, lineEnd } from "./hcl-reader.ts";
import { limits } from "./limits.ts";

/** What a `.tfvars` text sets. A value that is no literal is `computed`. */
export interface TfVars {
  values: ReadonlyMap<string, unknown>;
  /** Why there are no values: Terraform would refuse the text, or it is past a limit and may set anything. */
  problem?: { message: string; isPastLimit: boolean };
}

// The rules of one review all ask about the same text.
let last: { text: string; result: TfVars } | undefined;

export function readTfVars(text: string): TfVars {
  const { characters } = limits.hcl;
  if (text.length > characters) return unread(`it has more than ${characters} characters`, true);
  if (last?.text !== text) last = { text, result: read(text.replace(/^\ufeff/, "")) };
  return last.result;
}

function unread(message: string, isPastLimit: boolean): TfVars {
  return { values: new Map(), problem: { message, isPastLimit } };
}

function read(text: string): TfVars {
  const values = new Map<string, unknown>();
  let reference: { position: number; isCall: boolean } | undefined;
  const reader: HclReader = new HclReader(text, (_name, args) => {
    reference ??= { position: reader.position, isCall: args !== undefined };
    return computed;
  });
  try {
    while (reader.peek()) {
      const name = reader.expect(identifier, "a variable's name, without quotes");
      if (values.has(name)) throw new SyntaxError(`${name} is set twice`);
      reader.expect(/=/y, "= after the variable's name");
      values.set(name, reader.expression());
      // Terraform objects to a name only when it evaluates it, and a loop has names of its own.
      if (reference && !reader.hasBranches) {
        reader.position = reference.position;
        throw new SyntaxError(
          reference.isCall ? "functions are not allowed" : "a string needs quotes, and references are not allowed",
        );
      }
      [reference, reader.hasBranches] = [undefined, false];
      reader.expect(lineEnd, "a line break after the value");
    }
    return { values };
  } catch (error) {
    if (error instanceof RangeError) return unread(error.message, true);
    if (!(error instanceof SyntaxError)) throw error;
    return unread(`at line ${text.slice(0, reader.position).split("\n").length}, ${error.message}`, false);
  }
}
