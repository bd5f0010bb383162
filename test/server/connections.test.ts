import { EventEmitter } from "node:events";
import { expect, test } from "vitest";
import { Connections, maxConnections } from "../../server/connections.ts";

function serve() {
  const server = new EventEmitter();
  const connections = new Connections(server as any);
  const open = new Set<any>();
  let ports = 0;
  function connect(remoteAddress: string) {
    const socket = Object.assign(new EventEmitter(), {
      remoteAddress,
      remotePort: ++ports,
      destroy: () => open.delete(socket) && socket.emit("close"),
    });
    open.add(socket);
    server.emit("connection", socket);
    return socket;
  }
  return { connections, open, connect, use: (socket: object) => server.emit("request", { socket }) };
}

test("a flood from one address closes only its own connections", () => {
  const { open, connect } = serve();
  const apiServer = Array.from({ length: 25 }, () => connect("10.0.0.1"));
  for (let count = 0; count < 3000; count++) connect("10.1.0.7");
  apiServer.push(connect("10.0.0.1"));
  expect(open.size).toBe(maxConnections);
  expect(apiServer.filter((socket) => !open.has(socket))).toEqual([]);
});

test("of one address's connections, the one that was used least recently goes first", () => {
  const { open, connect, use } = serve();
  const [busy, idle] = [connect("10.0.0.1"), connect("10.0.0.1")];
  for (let count = 0; count < 3000; count++) {
    connect("10.0.0.1");
    if (count % 500 === 0) use(busy);
  }
  expect([open.size, open.has(busy), open.has(idle)]).toEqual([maxConnections, true, false]);
});

test("connections that their callers closed leave room, and a stop closes the rest", () => {
  const { connections, open, connect } = serve();
  const first = connect("10.0.0.1");
  for (let count = 0; count < 3000; count++) connect("10.0.0.1").destroy();
  expect([...open]).toEqual([first]);
  connections.closeAll();
  expect(open.size).toBe(0);
});
