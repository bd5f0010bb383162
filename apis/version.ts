// Versions as Terranetes reads them. npm's semver differs: it refuses `1.4`, leading zeros and numbers past 2^53.

const identifiers = "[0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*";
const syntax = new RegExp(`^v?(\\d+)(?:\\.(\\d+))?(?:\\.(\\d+))?(?:-(${identifiers}))?(?:\\+${identifiers})?$`);
const int64Max = 2n ** 63n - 1n;
const maxLength = 1024;

interface Version {
  numbers: bigint[];
  prerelease: string[];
}

function parse(text: string): Version | undefined {
  const [, major, minor = "0", patch = "0", prerelease] = (text.length <= maxLength && syntax.exec(text)) || [];
  if (major === undefined) return undefined;
  const numbers = [major, minor, patch].map(BigInt);
  return numbers.every((number) => number <= int64Max)
    ? { numbers, prerelease: prerelease?.split(".") ?? [] }
    : undefined;
}

export function isVersion(text: string): boolean {
  return parse(text) !== undefined;
}

/** The same for every spelling of one version. */
export function canonicalVersion(text: string): string {
  const version = parse(text);
  const prerelease = version?.prerelease.map((part) => (/^\d+$/.test(part) ? BigInt(part) : part));
  return version ? `${version.numbers.join(".")} ${prerelease?.join(".")}` : text;
}

/** Semantic version order. Text that is no version comes before all that are. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [parse(left), parse(right)];
  if (!a || !b) return a ? 1 : b ? -1 : order(left, right);
  const release = compareLists(a.numbers, b.numbers, order);
  if (release !== 0) return release;
  // A release comes after its prereleases.
  if (a.prerelease.length === 0 || b.prerelease.length === 0) return order(b.prerelease.length, a.prerelease.length);
  return compareLists(a.prerelease, b.prerelease, compareIdentifiers);
}

function compareIdentifiers(a: string, b: string): number {
  const [aIsNumber, bIsNumber] = [/^\d+$/.test(a), /^\d+$/.test(b)];
  if (aIsNumber && bIsNumber) return order(BigInt(a), BigInt(b));
  return aIsNumber ? -1 : bIsNumber ? 1 : order(a, b);
}

function compareLists<T>(a: T[], b: T[], compare: (a: T, b: T) => number): number {
  for (const [index, item] of a.slice(0, b.length).entries()) {
    const difference = compare(item, b[index] as T);
    if (difference !== 0) return difference;
  }
  return order(a.length, b.length);
}

function order<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
