import { isIP, isIPv6 } from "node:net";
import { RE2JS } from "re2js";
import { parseDuration } from "../base/duration.ts";

// The string formats that kube-apiserver 1.34 checks, each as lenient as it is there. General validators are stricter in
// some places and looser in others, so none of them gives its verdicts.

type Test = (text: string) => boolean;

function matching(pattern: RegExp): Test {
  return (text) => pattern.test(text);
}

/** For patterns on which a backtracking engine could be slow. */
function matchingLinearly(pattern: string): Test {
  let expression: RE2JS | undefined;
  return (text) => (expression ??= RE2JS.compile(pattern)).matches(text);
}

function uuid(version = "[\\da-f]", variant = "[\\da-f]"): Test {
  const hex = (count: number): string => `[\\da-f]{${count}}`;
  return matching(new RegExp(`^${[hex(8), hex(4), version + hex(3), variant + hex(3), hex(12)].join("-?")}$`, "i"));
}

function isDate(text: string): boolean {
  const time = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(text) : NaN;
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t");
  return isDate(date) && /^(?:[01]\d|2[0-3])(?::[0-5]\d){2}(?:[^\n]\d+)?(?:z|[+-]\d\d:\d\d)$/u.test(time);
}

const spelledUnit = /^(?:[nuµm]?s|m|hr?|d|wk?)$|^(?:nano|micro|milli|sec|min|hour|day|week)/;

// Beside Go's form, any text that holds a count and a unit passes: "3 days".
function isDuration(text: string): boolean {
  const counted = [...text.matchAll(/(?<!\d)(\d+)[\t\n\f\r ]*([A-Za-zµ]+)/g)];
  if (counted.some(([, count = ""]) => BigInt(count) >= 2n ** 63n)) return false;
  return parseDuration(text) !== undefined || counted.some(([, , unit = ""]) => spelledUnit.test(unit.toLowerCase()));
}

// Leading zeros pass.
function isDottedQuad(text: string): boolean {
  return /^\d+(?:\.\d+){3}$/.test(text) && text.split(".").every((part) => Number(part) < 256);
}

function isPlainIPv6(text: string): boolean {
  return isIPv6(text) && !text.includes("%");
}

function isPaddedIPv6(text: string): boolean {
  return isPlainIPv6(text.replace(/(?<![\da-f])0+(?=[\da-f])/gi, ""));
}

function isCidr(text: string): boolean {
  const [, address = "", bits] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  return Number(bits) <= (isDottedQuad(address) ? 32 : isPaddedIPv6(address) ? 128 : -1);
}

function isMac(text: string): boolean {
  const isGrouped = /^[\da-f]{2}([:-])[\da-f]{2}(?:\1[\da-f]{2})*$|^[\da-f]{4}(?:\.[\da-f]{4})+$/i.test(text);
  return isGrouped && [12, 16, 40].includes(text.replace(/\W/g, "").length);
}

const hostCharacter = String.raw`[0-9\pL\pS]`;
const hostLabel = String.raw`${hostCharacter}(?:[-0-9\pL\pS]*${hostCharacter})?`;
const isHostShaped = matchingLinearly(String.raw`${hostCharacter}-?${hostCharacter}*|(?:${hostLabel}\.)+\pL{2,}`);

function isHostname(text: string): boolean {
  const fits = (part: string, bytes: number): boolean => Buffer.byteLength(part) <= bytes;
  return fits(text, 255) && text.split(".").every((label) => fits(label, 63)) && isHostShaped(text);
}

const escaped = "%[0-9A-Fa-f]{2}";
const uriUser = String.raw`(?:[-\w.:~!$&'()*+,;=@]|${escaped})*@`;
const uriHostCharacter = String.raw`[-\w.:~!$&'()*+,;=<>"\]]|[^\x00-\x7f]|%25|%[89A-Fa-f][0-9A-Fa-f]`;
const uriHost = String.raw`(?:${uriHostCharacter}|\[)*`;
const isAuthority = matchingLinearly(`(?:${uriUser})?${uriHost}`);

// An absolute URI or an absolute path.
function isUri(text: string): boolean {
  if (/(?![\x80-\x9f])\p{Cc}/u.test(text)) return false;
  const [, scheme, rest = ""] = /^([a-z][-a-z\d+.]*:)?([^?]*)/i.exec(text) ?? [];
  if (!rest.startsWith("/")) return scheme !== undefined || text === "*";
  const [, authority = "", path = rest] = (scheme && /^\/\/([^/]*)(.*)$/s.exec(rest)) || [];
  const host = authority.slice(authority.lastIndexOf("@") + 1);
  const isHost = host.includes("[")
    ? isPlainIPv6(/^\[([^%\]]*)(?:%25[^\]]+)?\](?::\d*)?$/.exec(host.slice(host.lastIndexOf("[")))?.[1] ?? "")
    : !host.includes(":") || /:\d*$/.test(host);
  return isHost && isAuthority(authority) && !/%(?![\da-f]{2})/i.test(path);
}

// RFC 5322, with or without a display name.
const atom = String.raw`[^\x00-\x20\x7f()<>\[\]:;@\\,".]+`;
const dotAtom = String.raw`${atom}(?:\.${atom})*`;
const quoted = String.raw`"(?:[^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])+"`;
const blank = String.raw`[ \t]*`;
const comment = String.raw`\([^()]*\)${blank}`;
const address = String.raw`${blank}(?:${dotAtom}|${quoted})@${blank}(?:${dotAtom}|\[[0-9A-Fa-f.:]+\])`;
const displayName = String.raw`(?:${atom}|${quoted}|""|[. \t])*`;
const isEmailShaped = matchingLinearly(`(?:${address}|${displayName}<${address}>)${blank}(?:${comment})*`);

function isEmail(text: string): boolean {
  const literal = /@[ \t]*\[([\da-f.:]+)\]/i.exec(text)?.[1];
  return isEmailShaped(text) && (literal === undefined || isIP(literal) > 0);
}

function checksum(digits: string, weigh: (digit: number, index: number) => number): number {
  return digits.split("").reduce((sum, digit, index) => sum + weigh(digit === "X" ? 10 : Number(digit), index), 0);
}

function isIsbn10(text: string): boolean {
  const digits = text.replace(/[-\t\n\f\r ]/g, "");
  return /^\d{9}[\dX]$/.test(digits) && checksum(digits, (digit, index) => digit * (index + 1)) % 11 === 0;
}

function isIsbn13(text: string): boolean {
  const digits = text.replace(/[-\t\n\f\r ]/g, "");
  return /^\d{13}$/.test(digits) && checksum(digits, (digit, index) => digit * (index % 2 ? 3 : 1)) % 10 === 0;
}

const cardPrefixesByLength: Record<number, RegExp> = {
  13: /^4/,
  14: /^3(?:0[0-5]|[68])/,
  15: /^(?:3[47]|2131|1800)/,
  16: /^(?:4|5[1-5]|6011|65|35)/,
};

function isCreditCard(text: string): boolean {
  const digits = text.replace(/\D/g, "");
  const luhn = (digit: number, index: number): number =>
    (digits.length - index) % 2 ? digit : digit * 2 - (digit > 4 ? 9 : 0);
  return cardPrefixesByLength[digits.length]?.test(digits) === true && checksum(digits, luhn) % 10 === 0;
}

function isRgbColor(text: string): boolean {
  const levels = /^rgb\((.*)\)$/s.exec(text)?.[1]?.split(",") ?? [];
  const isLevel = (level: string): boolean => /^[\t\n\f\r ]*(?:0|[1-9]\d*)[\t\n\f\r ]*$/.test(level) && +level < 256;
  return levels.length === 3 && levels.every(isLevel);
}

const formats = new Map<string, Test>([
  ["bsonobjectid", matching(/^[\da-f]{24}$/i)],
  ["byte", (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text)],
  ["cidr", isCidr],
  ["creditcard", isCreditCard],
  ["date", isDate],
  ["datetime", isDateTime],
  ["duration", isDuration],
  ["email", isEmail],
  ["hexcolor", matching(/^#?(?:[\da-f]{3}){1,2}$/i)],
  ["hostname", isHostname],
  ["ipv4", (text) => isDottedQuad(text) || (text.includes(".") && isPaddedIPv6(text))],
  ["ipv6", isPlainIPv6],
  ["isbn", (text) => isIsbn10(text) || isIsbn13(text)],
  ["isbn10", isIsbn10],
  ["isbn13", isIsbn13],
  ["mac", isMac],
  ["password", () => true],
  ["rgbcolor", isRgbColor],
  ["ssn", matching(/^\d{3}[- ]\d\d[- ]\d{4}$/)],
  ["uri", isUri],
  ["uuid", uuid()],
  ["uuid3", uuid("3")],
  ["uuid4", uuid("4", "[89ab]")],
  ["uuid5", uuid("5", "[89ab]")],
]);

export function isKnownFormat(format: string): boolean {
  return formats.has(format.replaceAll("-", ""));
}

/** A format that the API server does not know takes any text. */
export function hasFormat(format: string, text: string): boolean {
  return formats.get(format.replaceAll("-", ""))?.(text) ?? true;
}
