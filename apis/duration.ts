// Durations as Go's time.ParseDuration reads them. The duration libraries on npm also accept days, weeks and spaces.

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

/** Whether Go can decode the text: signed numbers with units, such as 1h30m, that add up to at most 292 years. */
export function isGoDuration(text: string): boolean {
  const unsigned = text.replace(/^[-+]/, "");
  if (unsigned === "0") return true;
  if (text.length > maxLength || !/^(?:(?:\d+(?:\.\d*)?|\.\d+)[^\d.]+)+$/.test(unsigned)) return false;
  let total = 0n;
  for (const [, whole = "", fraction = "", name = ""] of unsigned.matchAll(/(\d*)\.?(\d*)([^\d.]+)/g)) {
    const unit = nanoseconds.get(name);
    if (!unit) return false;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
  }
  return total <= 2n ** 63n - (text.startsWith("-") ? 0n : 1n);
}
