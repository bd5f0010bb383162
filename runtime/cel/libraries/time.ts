import { parseNanoseconds } from "../../base/duration.ts";
import { charge, fail } from "../cost.ts";
import { Tagged } from "../values.ts";
import { int } from "./core.ts";
import type { Library } from "./library.ts";

/** Nanoseconds since 1970, and the offset that it was written with, if not UTC. */
type Timestamp = Tagged<bigint, string>;
type Duration = Tagged<bigint>;

const second = 1_000_000_000n;
const [year1, year10000] = [-62_135_596_800n * second, 253_402_300_800n * second];

function timestamp(nanoseconds: bigint, offset = ""): Timestamp {
  if (nanoseconds < year1 || nanoseconds >= year10000) fail("the timestamp is out of range");
  return new Tagged("timestamp", nanoseconds, offset);
}

const duration = (nanoseconds: bigint): Duration => new Tagged("duration", int(nanoseconds));
const later = (time: Timestamp, nanoseconds: bigint): Timestamp => timestamp(time.value + nanoseconds, time.details);
/** Division rounds towards zero, and a time before 1970 must be rounded down. */
const whole = ({ value }: Timestamp, unit: bigint): bigint => (value - year1) / unit + year1 / unit;

export function parseTimestamp(text: string): Timestamp {
  const [, local = "", fraction = "", offset = ""] =
    /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:[.,](\d+))?(Z|[-+]\d\d:\d\d)$/.exec(text) ?? [];
  const time = Date.parse(local + offset);
  // Date takes 30 February for 2 March.
  if (Number.isNaN(time) || !new Date(`${local}Z`).toISOString().startsWith(local))
    fail("the text is no RFC 3339 time");
  return timestamp(
    BigInt(time) * 1_000_000n + BigInt(fraction.padEnd(9, "0").slice(0, 9)),
    offset.replace(/Z|.00:00/, ""),
  );
}

export function parseDuration(text: string): Duration {
  return duration(parseNanoseconds(text) ?? fail("the text is no duration, such as 1h30m"));
}

function offsetOf(timeZone: string, time: number): string {
  charge(20_000);
  try {
    return new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(time).split("GMT")[1] ?? "";
  } catch {
    return fail("the time zone is unknown");
  }
}

/** A Date whose UTC fields are what the clocks of a zone show. A zone is a name, or an offset such as `-08:00`. */
function clockIn(time: Timestamp, zone = ""): Date {
  const utc = Number(whole(time, 1_000_000n));
  const offset = /^(?:[-+]?\d+:\d+)?$/.test(zone) ? zone : offsetOf(zone, utc);
  const [hours = 0, minutes = 0, seconds = 0] = offset.split(":").map((part) => Math.abs(Number(part)));
  return new Date(utc + (offset.startsWith("-") ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds));
}

export function timestampText(time: Timestamp): string {
  const fraction = `.${String((time.value - year1) % second).padStart(9, "0")}`.replace(/\.?0+$/, "");
  return clockIn(time, time.details).toISOString().slice(0, 19) + fraction + (time.details || "Z");
}

export function durationText({ value }: Duration): string {
  const seconds = Number(value / second) + Number(value % second) / 1e9;
  return `${Math.abs(seconds) < 1e-6 ? seconds.toFixed(9).replace(/\.?0+$/, "") : seconds}s`;
}

const clockFields: Record<string, (clock: Date) => number> = {
  FullYear: (clock) => clock.getUTCFullYear(),
  Month: (clock) => clock.getUTCMonth(),
  DayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / 86_400_000,
  DayOfMonth: (clock) => clock.getUTCDate() - 1,
  Date: (clock) => clock.getUTCDate(),
  DayOfWeek: (clock) => clock.getUTCDay(),
  Hours: (clock) => clock.getUTCHours(),
  Minutes: (clock) => clock.getUTCMinutes(),
  Seconds: (clock) => clock.getUTCSeconds(),
  Milliseconds: (clock) => clock.getUTCMilliseconds(),
};

export const times: Library = {
  cost: { call: 150, character: 4 },
  functions: {
    "timestamp(string): timestamp": parseTimestamp,
    "timestamp(int): timestamp": (seconds: bigint) => timestamp(seconds * second),
    "duration(string): duration": parseDuration,
    "int(timestamp): int": (time: Timestamp) => whole(time, second),
    "int(duration): int": ({ value }: Duration) => value,
    "string(timestamp): string": timestampText,
    "string(duration): string": durationText,
    "+(timestamp, duration)": (time: Timestamp, { value }: Duration) => later(time, value),
    "+(duration, timestamp)": ({ value }: Duration, time: Timestamp) => later(time, value),
    "-(timestamp, duration)": (time: Timestamp, { value }: Duration) => later(time, -value),
    "-(timestamp, timestamp)": (a: Timestamp, b: Timestamp) => duration(a.value - b.value),
    "+(duration, duration)": (a: Duration, b: Duration) => duration(a.value + b.value),
    "-(duration, duration)": (a: Duration, b: Duration) => duration(a.value - b.value),
    "duration.getHours(): int": ({ value }: Duration) => value / (3600n * second),
    "duration.getMinutes(): int": ({ value }: Duration) => value / (60n * second),
    "duration.getSeconds(): int": ({ value }: Duration) => value / second,
    "duration.getMilliseconds(): int": ({ value }: Duration) => value / 1_000_000n,
    ...Object.fromEntries(
      Object.entries(clockFields).flatMap(([name, read]) => {
        const get = (time: Timestamp, zone?: string): bigint => BigInt(read(clockIn(time, zone)));
        return ["", "string"].map((zone) => [`timestamp.get${name}(${zone}): int`, get]);
      }),
    ),
  },
};
