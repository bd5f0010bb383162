import { InvalidArgumentError } from "commander";

// Parsers of flag values. Commander puts the flag and the value in front of each message.

const unitMs: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 3.6e6 };
const durationPart = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;

/** A Go duration, in milliseconds. */
export function duration(text: string): number {
  const parts = [...text.matchAll(durationPart)];
  if (text !== "0" && (text === "" || parts.map(([part]) => part).join("") !== text)) {
    throw new InvalidArgumentError("Use a duration such as 90s or 1h30m.");
  }
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (unitMs[unit] ?? 0), 0);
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
