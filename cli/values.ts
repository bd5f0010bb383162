import { InvalidArgumentError } from "commander";
import { parseDuration } from "../runtime/base/duration.ts";

// Parsers of flag values. Commander puts the flag and the value in front of each message.

/** A Go duration, in milliseconds. */
export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined || ms < 0) throw new InvalidArgumentError("Use a duration such as 90s or 1h30m.");
  return ms;
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^-?\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range =
      most < Number.MAX_SAFE_INTEGER ? ` from ${least} to ${most}` : least >= 0 ? ` of at least ${least}` : "";
    throw new InvalidArgumentError(`Use a whole number${range}.`);
  };
}

/** Reads true or false in the spellings that Go's flags accept. Undefined for any other text. */
export function switchValue(text: string): boolean | undefined {
  return /^(?:1|t|true)$/i.test(text) ? true : /^(?:0|f|false)$/i.test(text) ? false : undefined;
}

export function list(text: string): string[] {
  return text.split(",").flatMap((item) => item.trim() || []);
}

export function httpsUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "https:" && !url.search && !url.hash && !url.username) return text;
  throw new InvalidArgumentError("Use an https URL with no query, such as https://127.0.0.1:10081.");
}

export function imageName(text: string): string {
  if (/^[a-zA-Z0-9[][\w.:/@+[\]-]*$/.test(text)) return text;
  throw new InvalidArgumentError("Use an image's name, such as registry.example/operator:1.0.");
}
