import { isatty } from "node:tty";
import type { Surroundings } from "../runtime/client/credentials.ts";

/** What kubectl takes from its process in order to connect: the proxy variables, and a terminal for a login. */
export function surroundings(): Surroundings {
  return { environment: process.env, hasTerminal: isatty(0) };
}
