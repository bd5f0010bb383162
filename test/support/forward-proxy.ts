import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect, createServer, type AddressInfo, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";

type OnFinished = (cleanUp: () => void) => void;

/** Listens on a free loopback port until the test ends. */
export async function listenOnLoopback(server: Server, onFinished: OnFinished) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

export interface ProxyOptions {
  type?: "http" | "https" | "socks5";
  /** The certificate of an https proxy. */
  pair?: { cert: string; key: string };
  /** Answers every request for a tunnel with this HTTP status. */
  refuseWith?: number;
}

/** A proxy that records whom it is asked for, and connects everybody to one loopback port, whatever they ask. */
export async function startForwardProxy(port: number, onFinished: OnFinished, options: ProxyOptions = {}) {
  const { type = "http", pair = {}, refuseWith } = options;
  const asked: string[] = [];
  const note = (host: string, login = "") =>
    asked.push(`${login && `${atob(login.replace("Basic ", ""))}@`}${host.replace(/:\d+$/, "")}`);
  function tunnel(client: Duplex, answer: string | Buffer) {
    const upstream = connect(port, "127.0.0.1", () => {
      client.write(answer);
      client.pipe(upstream).pipe(client);
    });
    upstream.on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => upstream.destroy());
  }

  const socks = createServer((client) =>
    client.once("data", () => {
      client.write(Buffer.from([5, 0]));
      client.once("data", (request: Buffer) => {
        const isName = request[3] === 3;
        note(isName ? String(request.subarray(5, -2)) : request.subarray(4, -2).join("."));
        tunnel(client, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      });
    }),
  );
  const web: http.Server = type === "https" ? https.createServer(pair) : http.createServer();
  web.on("connect", ({ url, headers }, client) => {
    note(url!, headers["proxy-authorization"]);
    if (refuseWith) client.end(`HTTP/1.1 ${refuseWith} Refused\r\ncontent-length: 0\r\n\r\n`);
    else tunnel(client, "HTTP/1.1 200 OK\r\n\r\n");
  });
  web.on("request", (request, response) => {
    const { host, pathname, search } = new URL(request.url!);
    const { method, headers } = request;
    note(host, headers["proxy-authorization"]);
    const onward = http.request(`http://127.0.0.1:${port}${pathname}${search}`, { method, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const address = `127.0.0.1:${await listenOnLoopback(type === "socks5" ? socks : web, onFinished)}`;
  return { url: `${type}://${address}`, asked };
}
