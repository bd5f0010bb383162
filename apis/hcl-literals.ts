// The values of HCL's numbers and strings.

/** Stands for a value that only Terraform can work out, such as that of `400 + 400`. */
export const computed = Symbol("computed");

/** Terraform keeps some 150 digits, so a number that would be rounded here is left to it. */
export function numberOf(text: string): number | bigint | typeof computed {
  const number = Number(text);
  if (String(number) === text && text.length < 16) return number;
  if (/^-?\d{1,19}$/.test(text) && !Number.isSafeInteger(number) && Math.abs(number) < 2 ** 63) return BigInt(text);
  return significantDigits(text) === significantDigits(String(number)) ? number : computed;
}

function significantDigits(numeral: string): string | undefined {
  return /[1-9](?:\d*[1-9])?/.exec(numeral.replace(/\.|e.*/gi, ""))?.[0];
}

/** Terraform gives strings in NFC, but breaks up long runs of combining marks, which are also slow to normalise. */
export function normalized(text: string): string | typeof computed {
  return /[\p{M}\u1160-\u11ff\uff9e\uff9f]{10}/u.test(text) ? computed : text.normalize();
}

const escapes: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\" };

/** What an escape such as `\n`, `\u00e9` or `$${` stands for. */
export function unescaped(escape: string): string {
  if (!escape.startsWith("\\")) return escape.slice(1);
  const code = Number.parseInt(escape.slice(2), 16);
  const isCharacter = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const character = isCharacter ? String.fromCodePoint(code) : escapes[escape.slice(1)];
  if (character === undefined) throw new SyntaxError(String.raw`a backslash begins no escape, and must be written \\`);
  return character;
}

/** The text of a `<<-` heredoc, without the indent that its lines share. Blank lines stay as they are. */
export function unindented(text: string): string | typeof computed {
  // Terraform counts a space and a character that combines with it as one.
  if (/\p{White_Space}[\p{M}\p{Cf}\p{Emoji_Modifier}\u0e33\u0eb3\uff9e\uff9f]/u.test(text)) return computed;
  const lines = text.split(/(?<=\n)/).map((line) => ({ line, start: line.search(/\P{White_Space}/u) }));
  const indent = lines.reduce((least, { start }) => (start < 0 ? least : Math.min(least, start)), Infinity);
  return normalized(lines.map(({ line, start }) => (start < 0 ? line : line.slice(indent))).join(""));
}
