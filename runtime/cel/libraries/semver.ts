import type { SemVer } from "semver";
import parse from "semver/functions/parse.js";
import { charge, fail } from "../cost.ts";
import { Tagged } from "../values.ts";
import { ordering, type Library } from "./library.ts";

type Version = Tagged<string, SemVer>;

/** Drops a `v` and leading zeros, and makes `1.2` into `1.2.0`. */
function normalized(text: string): string {
  const [, numbers = "", rest = ""] = /^v?([\d.]*)(.*)$/s.exec(text) ?? [];
  const parts = numbers.split(".").map((part) => part.replace(/^0+(?=\d)/, ""));
  while (parts.length < 3 && rest === "") parts.push("0");
  return parts.join(".") + rest;
}

function read(given: string, normalize = false): Version | undefined {
  const text = normalize ? normalized(given) : given;
  // The library would call these invalid, or round them.
  if (text.length > 256 || /(?:^|[-.])\d{16,}(?:$|[-.+])/.test(text)) fail("the version is too long");
  // It also takes a `v`, and white space around a version.
  const version = /^\d\S*$/.test(text) ? parse(text) : null;
  if (!version) charge(1000);
  return version ? new Tagged("Semver", version.version, version) : undefined;
}

const semver = (text: string, normalize?: boolean): Version =>
  read(text, normalize) ?? fail("the text is no semantic version");
const isSemver = (text: string, normalize?: boolean): boolean => read(text, normalize) !== undefined;

export const versions: Library = {
  cost: { call: 100, character: 4 },
  functions: {
    "semver(string): Semver": semver,
    "semver(string, bool): Semver": semver,
    "isSemver(string): bool": isSemver,
    "isSemver(string, bool): bool": isSemver,
    "Semver.major(): int": ({ details }: Version) => BigInt(details.major),
    "Semver.minor(): int": ({ details }: Version) => BigInt(details.minor),
    "Semver.patch(): int": ({ details }: Version) => BigInt(details.patch),
    ...ordering("Semver", (a: Version, b: Version) => a.details.compare(b.details)),
  },
};
