// These are the control characters, the line separators, and the marks that change the direction of text.
const unprintable = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Escapes whatever could break a line or drive a terminal, and cuts the text to `limit` characters. */
export function printable(text: string, limit = Infinity): string {
  const escaped = text.replace(unprintable, (character) => {
    return character === "\n" ? "\\n" : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  return escaped.length > limit ? `${escaped.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, "")}…` : escaped;
}

/**
 * Lists names for a message, cutting a long list short.
 * @example nameList(["a", "b", "c"], 2) // "a, b and 1 more"
 */
export function nameList(names: readonly string[], limit = 5): string {
  const shown = names.slice(0, limit).join(", ");
  return names.length > limit ? `${shown} and ${names.length - limit} more` : shown;
}

export function messageOf(error: unknown): string {
  // When every address of a host refuses a connection, Node throws an AggregateError whose own message is empty.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** A path as one argument of a command that the user may paste: the shell runs none of it, and it is never a flag. */
export function shellPath(path: string): string {
  const word = path.startsWith("-") ? `./${path}` : path;
  return /^[\w./@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
