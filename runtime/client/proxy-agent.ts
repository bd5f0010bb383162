import type { AgentOptions, ClientRequest, Agent as HttpAgent, IncomingMessage } from "node:http";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import type { Duplex } from "node:stream";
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

  async connect(request: ClientRequest, given: AgentConnectOpts): Promise<Duplex> {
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
      const socket = await opener.connect(request, withServerIdentity(given));
      if (status !== 200) throw new Error(`HTTP ${status}`);
      return socket;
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

// For a server that is given by its IP address, the libraries would check the certificate against the proxy's name.
function withServerIdentity(options: AgentConnectOpts): AgentConnectOpts {
  if (!options.secureEndpoint) return options;
  const name = options.servername || options.host || "";
  return { ...options, checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(name, peer) };
}
