import type { FastifyInstance } from "fastify";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../runtime/base/text.ts";
import { Connections } from "../connections.ts";

export interface Listener {
  port: number;
  /** Stops accepting, lets requests in flight finish for up to `graceMs`, then closes what is left. */
  close(graceMs: number): Promise<void>;
}

/** If the port cannot be opened, the error tells the user to change `flag`. */
export async function listen(
  app: FastifyInstance,
  host: string | undefined,
  port: number,
  flag: string,
): Promise<Listener> {
  const { server } = app;
  const connections = new Connections(server);
  // Without a listener, a later failure to accept a connection would crash the process.
  server.on("error", () => {});
  await app.ready();
  try {
    // Given no host, Node takes every address of each family that the machine has. Fastify's listen would take loopback.
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    const message =
      (cause as NodeJS.ErrnoException).code === "EADDRINUSE"
        ? `port ${port} is in use: stop what is using it, or choose another with ${flag}`
        : `cannot listen on ${host ?? "all addresses"}, port ${port} (${messageOf(cause)}): check --bind-address and ${flag}`;
    throw new Error(message, { cause });
  }
  return {
    port: (server.address() as AddressInfo).port,
    async close(graceMs) {
      const timer = setTimeout(() => connections.closeAll(), graceMs);
      await once(server.close(), "close");
      clearTimeout(timer);
    },
  };
}
