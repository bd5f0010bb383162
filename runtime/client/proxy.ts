import http from "node:http";
import https from "node:https";
import { BlockList, isIP } from "node:net";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Makes a pool of connections to one server. */
export type AgentFactory = (options?: http.AgentOptions) => http.Agent;

/** Pools that reach `target` through the proxy, or directly when there is none. */
export async function agentsFor(target: URL, proxy: URL | undefined): Promise<AgentFactory> {
  if (!proxy) return (options) => new (target.protocol === "http:" ? http : https).Agent(options);
  // Loaded on demand, so that a process with no proxy does not pay for the proxy libraries.
  const { proxyAgent } = await import("./proxy-agent.ts");
  return (options) => proxyAgent(target, proxy, options);
}

/** Parses a proxy's address. An error names the `setting` and not the address, which can hold a password. */
export function proxyUrl(address: string, setting: string): URL {
  const url = URL.parse(address.includes("://") ? address : `http://${address}`);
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
