const nanoseconds = new Map([
  ["ns", 1n],
  ["us", 1000n],
  // The micro sign and the Greek letter mu look alike, and Go takes both.
  ["\u00b5s", 1000n],
  ["\u03bcs", 1000n],
  ["ms", 1_000_000n],
  ["s", 1_000_000_000n],
  ["m", 60_000_000_000n],
  ["h", 3_600_000_000_000n],
]);
const maxLength = 100;

/**
 * The milliseconds in a Go duration: signed numbers with units, such as `1h30m`, that add up to at most 292 years.
 * Undefined for any other text. The duration libraries on npm also accept days, weeks and spaces, which Go refuses.
 */
export function parseDuration(text: string): number | undefined {
  const total = parseNanoseconds(text);
  return total === undefined ? undefined : Number(total) / 1e6;
}

export function parseNanoseconds(text: string): bigint | undefined {
  const unsigned = text.replace(/^[-+]/, "");
  if (unsigned === "0") return 0n;
  if (text.length > maxLength || !/^(?:(?:\d+(?:\.\d*)?|\.\d+)[^\d.]+)+$/.test(unsigned)) return undefined;
  let total = 0n;
  for (const [, whole = "", fraction = "", name = ""] of unsigned.matchAll(/(\d*)\.?(\d*)([^\d.]+)/g)) {
    const unit = nanoseconds.get(name);
    if (!unit) return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  if (text.startsWith("-")) total = -total;
  return BigInt.asIntN(64, total) === total ? total : undefined;
}
