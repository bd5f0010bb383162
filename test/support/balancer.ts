import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

/** A TCP balancer on loopback, standing in for a Service: each new connection goes to the next backend. */
export async function startBalancer() {
  const sockets = new Set<Socket>();
  let turn = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const port = balancer.backends[turn++ % balancer.backends.length];
    if (port === undefined) return void client.destroy();
    const backend = connect({ host: "127.0.0.1", port, noDelay: true });
    for (const [from, to] of [
      [client, backend],
      [backend, client],
    ] as const) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const balancer = {
    url: `https://127.0.0.1:${(server.address() as { port: number }).port}`,
    /** Ports on 127.0.0.1. Edit it as replicas come and go. */
    backends: [] as number[],
    /** Makes callers connect again. A call in flight fails. */
    dropConnections: () => sockets.forEach((socket) => socket.destroy()),
    /** Closes every connection, and waits until both ends have agreed, so that no later call can pick one. */
    hangUp: () =>
      Promise.all([...sockets].map((socket) => once(socket.unpipe().resume().end(), "close").catch(() => {}))),
    close() {
      server.close();
      balancer.dropConnections();
    },
  };
  return balancer;
}
