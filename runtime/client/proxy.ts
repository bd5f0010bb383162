import http, { type AgentOptions, type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { BlockList, isIP, type Socket } from "node:net";
import { connect, type ConnectionOptions, type TLSSocket } from "node:tls";
import { Agent, type AgentConnectOpts } from "agent-base";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { messageOf } from "../base/text.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const connectTimeoutMs = 10_000;

/** A pool of connections to `target`: through the proxy, or direct when there is none. */
export function agentFor(target: URL, proxy: URL | undefined, options?: AgentOptions): http.Agent {
  return proxy ? new TunnelAgent(proxy, options) : new (target.protocol === "http:" ? http : https).Agent(options);
}

/** As in kubectl, an address with no scheme is plain HTTP. */
export function withScheme(address: string): string {
  return address.includes("://") ? address : `http://${address}`;
}

/** Parses a proxy's address. An error names the `setting` and not the address, which can hold a password. */
export function proxyUrl(address: string, setting: string): URL {
  const url = URL.parse(withScheme(address));
  if (url && /^(?:https?|socks[45]?[ah]?):$/.test(url.protocol)) return url;
  throw new Error(`${setting} is not the URL of an http, https or socks5 proxy`);
}

/**
 * The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for `target`, by the rules of Go's HTTP client.
 * The npm packages for this job do not read address ranges, which is how clusters are usually listed in `NO_PROXY`.
 */
export function proxyFromEnvironment(target: URL, environment: Environment): URL | undefined {
  const read = (name: string): string => environment[name] || environment[name.toLowerCase()] || "";
  const isSecure = target.protocol === "https:";
  const setting = isSecure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const host = target.hostname.replace(/^\[|\]$/g, "");
  const port = target.port || (isSecure ? "443" : "80");
  const exceptions = ["127.0.0.0/8", "::1", ...read("NO_PROXY").toLowerCase().split(",")];
  if (!read(setting) || host === "localhost") return undefined;
  if (exceptions.some((exception) => covers(exception.trim(), host, port))) return undefined;
  return proxyUrl(read(setting), setting);
}

function covers(exception: string, host: string, port: string): boolean {
  if (exception === "*") return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (network) return isInRange(host, network, Number(bits));
  const [, bracketed, plain, ownPort = port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(exception) ?? [];
  const name = bracketed ?? plain ?? exception;
  if (!name || ownPort !== port) return false;
  if (isIP(name) || isIP(host)) return isInRange(host, name);
  // A name covers itself and its subdomains. With "." or "*." in front, it covers only the subdomains.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function isInRange(host: string, network: string, bits?: number): boolean {
  const [family, allBits] = isIP(network) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (!isIP(host) || isIP(host) !== isIP(network) || (bits ?? 0) > allBits) return false;
  const range = new BlockList();
  range.addSubnet(network, bits ?? allBits, family);
  return range.check(host, family);
}

/**
 * Opens tunnels with the libraries' agents, and adds a time limit and errors that name the proxy. The agent that
 * `KubeConfig` makes would not do for a pool: it ignores `maxSockets`, and cannot reach an IPv6 address.
 */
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
