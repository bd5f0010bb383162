import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../runtime/telemetry/text.ts";

/** Resolves to the port. `flag` is what the user would change if it cannot be had. */
export function listen(server: Server, host: string | undefined, port: number, flag: string): Promise<number> {
  return new Promise((resolve, reject) => {
    server.once("error", (cause: NodeJS.ErrnoException) => {
      const message =
        cause.code === "EADDRINUSE"
          ? `port ${port} is in use: stop what is using it, or choose another with ${flag}`
          : `cannot listen on ${host ?? "all addresses"}, port ${port} (${messageOf(cause)}): check --bind-address and ${flag}`;
      reject(new Error(message, { cause }));
    });
    server.listen(port, host, () => resolve((server.address() as AddressInfo).port));
  });
}

/** Stops accepting, lets requests in flight finish for up to `graceMs`, then closes what is left. */
export function close(server: Server, graceMs: number): Promise<void> {
  const timer = setTimeout(() => server.closeAllConnections(), graceMs);
  return new Promise((resolve) => {
    server.close(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
