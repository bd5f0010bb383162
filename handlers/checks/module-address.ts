import type { Fault, Rule } from "../../index.ts";
import { blankFields } from "./required.ts";

// Terranetes puts the address unquoted into a shell command, and Git then normalises it. So without these checks, the
// text that a Policy allows is not always the module that is fetched. No message quotes it, since it can hold a token.

/** The rules on the module of a Configuration, or of a Revision's template. `runOf` gives what is at `path`. */
export function moduleRules<T>(
  prefix: string,
  path: string,
  runOf: (object: T) => { module: string } | undefined,
): Rule<T>[] {
  return [
    {
      id: `${prefix}/module`,
      description: `\`${path}.module\` is not empty.`,
      fix: "Give the Terraform module's source.",
      check: ({ object }) => blankFields(runOf(object), path, "module"),
    },
    {
      id: `${prefix}/module-address`,
      description:
        "The module's address has nothing that a shell or Git would rewrite: white space, shell syntax, `.` or `..` " +
        "segments, needless `%` escapes, or a second `ref`. Warns of `&name=value`, which the shell cuts off.",
      fix: "Write it plainly, as in git::https://HOST/PATH//SUBDIRECTORY?ref=TAG.",
      check: ({ object }) => moduleAddressFault(runOf(object)?.module ?? "", `${path}.module`),
    },
  ];
}

/** Most addresses have this form, which passes every check below. */
const plain = /^[\w@:/-]+(?:\.\w[\w@:/-]*)*(?:\?ref=[\w./-]*)?$/;
const shellSyntax = /[^\p{L}\p{M}\p{N}_@%+=:,./?&~-]|(?<![\w/:])~/u;
// Of a letter, a digit, or one of - . _ ~
const needlessEscape = /%(?:2[de]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)/i;

export function moduleAddressFault(text: string, field: string): Fault | undefined {
  if (plain.test(text)) return undefined;
  const message = refusalOf(text);
  if (message) return { field, message };
  if (!text.includes("&")) return undefined;
  const fix = "Give only one parameter.";
  return { field, message: "Terranetes's shell cuts the address off at the first &", fix, warning: true };
}

function refusalOf(text: string): string | undefined {
  const character = shellSyntax.exec(text)?.[0];
  if (character)
    return `the address has the character ${JSON.stringify(character)}, which is not safe in Terranetes's shell`;
  const [location = ""] = text.split("?", 1);
  if (/(?:^|[/:])(?:\.|%2e){1,2}(?:\/|$)/i.test(location))
    return "the address has a . or .. segment, which Git would resolve";
  if (/%(?![\da-f]{2})/i.test(text)) return "the address has a % that begins no escape";
  // A user's password may need an escaped slash, and so may a parameter.
  const escape = needlessEscape.exec(text) ?? /%2f/i.exec(location.replace(/^[^/]*\/\/[^/]*@/, ""));
  if (escape) return `the address has ${escape[0]}, an escape of a character that needs none`;
  if (text.split(/[?&]ref=/).length > 2) return "the address gives ref more than once, and only the first counts";
  if (location.includes("&") || /&(?![a-z_]\w*=)/i.test(text))
    return "the address has an & that begins no name=value parameter";
  return text.includes("&ref=")
    ? "Terranetes's shell cuts the address off at the &, so ref must come first"
    : undefined;
}
