import type { AgentOptions, ClientRequest, Agent as HttpAgent, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { connect, type ConnectionOptions, type TLSSocket } from "node:tls";
import { Agent, type AgentConnectOpts } from "agent-base";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { messageOf } from "../base/text.ts";

const connectTimeoutMs = 10_000;

/** A pool of connections to `target` through `proxy`. As in Go, a plain HTTP request needs no tunnel. */
export function proxyAgent(target: URL, proxy: URL, options?: AgentOptions): HttpAgent {
  const needsTunnel = target.protocol === "https:" || proxy.protocol.startsWith("socks");
  return needsTunnel ? new TunnelAgent(proxy, options) : new HttpProxyAgent(proxy, options);
}

/** Opens tunnels with the libraries' agents, and adds what they lack: a time limit, and errors that name the proxy. */
class TunnelAgent extends Agent {
  readonly #proxy: URL;
  readonly #opening = new Set<AbortController>();

  constructor(proxy: URL, options?: AgentOptions) {
    super(options);
    // Go leaves the server's name for a SOCKS 5 proxy to resolve, which the library calls socks5h.
    this.#proxy = new URL(proxy.href.replace(/^socks5:/, "socks5h:"));
  }

  async connect(request: ClientRequest, given: AgentConnectOpts): Promise<Socket> {
    const stop = new AbortController();
    const { signal } = stop;
    const timer = setTimeout(() => stop.abort(`no answer in ${connectTimeoutMs / 1000} s`), connectTimeoutMs);
    this.#opening.add(stop);
    // The SOCKS library cannot be cancelled, and gives up by itself after 30 s.
    const opener = this.#proxy.protocol.startsWith("socks")
      ? new SocksProxyAgent(this.#proxy)
      : new HttpsProxyAgent(this.#proxy, { signal, keepAlive: true } as AgentOptions);
    // The library would pass a proxy's refusal off as the server's answer, and a 404 then reads as "not installed".
    let status: number | undefined = 200;
    request.once("proxyConnect", ({ statusCode }: IncomingMessage) => (status = statusCode));
    try {
      const tunnel = await opener.connect(request, { host: given.host, port: given.port, secureEndpoint: false });
      if (status !== 200) throw new Error(`HTTP ${status}`);
      return given.secureEndpoint ? startTls(tunnel, given) : tunnel;
    } catch (cause) {
      const reason = messageOf(cause instanceof Error && cause.name === "AbortError" ? signal.reason : cause);
      throw new Error(`the proxy ${this.#proxy.host} opened no tunnel: ${reason}`, { cause });
    } finally {
      clearTimeout(timer);
      this.#opening.delete(stop);
    }
  }

  override destroy(): void {
    for (const stop of this.#opening) stop.abort("cancelled");
    super.destroy();
  }
}

// The libraries can start TLS too, but for a server given by its IP address they verify the proxy's name instead.
function startTls(tunnel: Socket, options: ConnectionOptions): TLSSocket {
  // Node 24 discards a connected socket that has unread data, such as a quick reply to the handshake. So the tunnel
  // passes for still connecting, as a direct socket would, and the handshake waits until the request has taken it.
  Object.assign(tunnel, { connecting: true });
  setImmediate(() => Object.assign(tunnel, { connecting: false }).emit("connect"));
  return connect({ ...options, socket: tunnel });
}
