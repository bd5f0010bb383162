import type { Server } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { messageOf } from "../runtime/base/text.ts";

// Node's closeAllConnections misses a socket that has not finished its TLS handshake, which holds up a stop for 2 min.
const openSockets = new WeakMap<Server, Set<Socket>>();

/** Listens, and resolves to the port. If the port cannot be opened, the error tells the user to change `flag`. */
export function listen(server: Server, host: string | undefined, port: number, flag: string): Promise<number> {
  const sockets = new Set<Socket>();
  openSockets.set(server, sockets);
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  return new Promise((resolve, reject) => {
    // This listener is never removed. Without one, a later failure to accept a connection would crash the process.
    server.on("error", (cause: NodeJS.ErrnoException) => {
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
  const timer = setTimeout(() => openSockets.get(server)?.forEach((socket) => socket.destroy()), graceMs);
  return new Promise((resolve) => {
    server.close(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
