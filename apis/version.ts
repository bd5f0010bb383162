// Versions as Terranetes reads them. npm's semver differs: it refuses `1.4`, leading zeros and numbers past 2^53.

const identifiers = "[0-9A-Za-z-]+(?:\\.[0-9A-Za-z-]+)*";
const syntax = new RegExp(`^v?(\\d+)(?:\\.(\\d+))?(?:\\.(\\d+))?(?:-(${identifiers}))?(?:\\+${identifiers})?$`);
const int64Max = 2n ** 63n - 1n;
const maxLength = 1024;

/** A text that sorts as the version does, and that all its spellings share. There is none for what is no version. */
function sortKey(text: string): string | undefined {
  const [, major, minor = "0", patch = "0", prerelease] = (text.length <= maxLength && syntax.exec(text)) || [];
  if (major === undefined || [major, minor, patch].some((digits) => BigInt(digits) > int64Max)) return undefined;
  // In a prerelease, numbers come before words. A release comes after its prereleases.
  const parts = prerelease?.split(".").map((part) => (/^\d+$/.test(part) ? numberKey(part) : `word:${part}`));
  return [...[major, minor, patch].map(numberKey), ...(parts ?? ["~"])].join(" ");
}

/** With its length in front, a longer number sorts after a shorter one. */
function numberKey(digits: string): string {
  const plain = digits.replace(/^0+/, "");
  return String(plain.length).padStart(4, "0") + plain;
}

export function isVersion(text: string): boolean {
  return sortKey(text) !== undefined;
}

/** The same for every spelling of one version. Text that is no version sorts before all that are. */
export function canonicalVersion(text: string): string {
  return sortKey(text) ?? ` ${text}`;
}

/** Semantic version order. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [canonicalVersion(left), canonicalVersion(right)];
  return a < b ? -1 : a > b ? 1 : 0;
}
