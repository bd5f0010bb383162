import ipaddr, { type IPv4, type IPv6 } from "ipaddr.js";
import { isIP } from "node:net";
import { unescape } from "node:querystring";
import { hasFormat } from "../../simulator/schema-formats.ts";
import { charge, fail } from "../cost.ts";
import { JsonMap, Tagged } from "../values.ts";
import type { Library } from "./library.ts";

type Address = IPv4 | IPv6;
type Ip = Tagged<string, Address>;
type Cidr = Tagged<string, { ip: Ip; bits: number }>;

const ipOf = (address: Address): Ip => new Tagged("IP", address.toString(), address);
const cidrOf = (ip: Ip, bits: number): Cidr => new Tagged("CIDR", `${ip.value}/${bits}`, { ip, bits });

/** Kubernetes refuses a zone, and an IPv4 address that is written as IPv6. */
function readIp(text: string): Ip | undefined {
  if (!isIP(text) || text.includes("%")) return undefined;
  // The library takes `::1.2.3.4` for `::ffff:1.2.3.4`.
  const address = ipaddr.parse(text.replace(/^::(?=\d+\.)/, "0::"));
  return address instanceof ipaddr.IPv6 && address.isIPv4MappedAddress() ? undefined : ipOf(address);
}

function readCidr(text: string): Cidr | undefined {
  const [, address = "", bits] = /^([^/]*)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  const ip = readIp(address);
  return ip && Number(bits) <= 8 * ip.details.toByteArray().length ? cidrOf(ip, Number(bits)) : undefined;
}

const ip = (text: string): Ip => readIp(text) ?? fail("the text is no IP address");
const cidr = (text: string): Cidr => readCidr(text) ?? fail("the text is no CIDR");

function containsIp({ details: { ip: base, bits } }: Cidr, { details: address }: Ip): boolean {
  return address.kind() === base.details.kind() && address.match(base.details, bits);
}

function containsCidr(outer: Cidr, { details: inner }: Cidr): boolean {
  return inner.bits >= outer.details.bits && containsIp(outer, inner.ip);
}

function masked({ value, details }: Cidr): Cidr {
  const family = details.ip.details.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6;
  return cidrOf(ipOf(family.networkAddressFromCIDR(value)), details.bits);
}

const isIn = (address: Ip, ...ranges: string[]): boolean => ranges.includes(address.details.range());

export const addresses: Library = {
  cost: { call: 300, character: 20 },
  functions: {
    "ip(string): IP": ip,
    "isIP(string): bool": (text: string) => readIp(text) !== undefined,
    "ip_isCanonical(string): bool": (text: string) => ip(text).value === text,
    "string(IP): string": ({ value }: Ip) => value,
    "IP.family(): int": ({ details }: Ip) => (details.kind() === "ipv4" ? 4n : 6n),
    "IP.isUnspecified(): bool": ({ value }: Ip) => value === "0.0.0.0" || value === "::",
    "IP.isLoopback(): bool": (address: Ip) => isIn(address, "loopback"),
    "IP.isLinkLocalUnicast(): bool": (address: Ip) => isIn(address, "linkLocal"),
    "IP.isLinkLocalMulticast(): bool": ({ value }: Ip) => /^(?:224\.0\.0\.|ff\w2:)/.test(value),
    "IP.isGlobalUnicast(): bool": (address: Ip) =>
      !["0.0.0.0", "::"].includes(address.value) && !isIn(address, "broadcast", "loopback", "multicast", "linkLocal"),
    "cidr(string): CIDR": cidr,
    "isCIDR(string): bool": (text: string) => readCidr(text) !== undefined,
    "string(CIDR): string": ({ value }: Cidr) => value,
    "CIDR.containsIP(IP): bool": containsIp,
    "CIDR.containsIP(string): bool": (range: Cidr, text: string) => containsIp(range, ip(text)),
    "CIDR.containsCIDR(CIDR): bool": containsCidr,
    "CIDR.containsCIDR(string): bool": (range: Cidr, text: string) => containsCidr(range, cidr(text)),
    "CIDR.ip(): IP": ({ details }: Cidr) => details.ip,
    "CIDR.masked(): CIDR": masked,
    "CIDR.prefixLength(): int": ({ details }: Cidr) => BigInt(details.bits),
  },
};

// Node's URL cannot give these parts: it drops a default port, lowers a host's case and resolves `..`, and Go does not.
type Url = Tagged<string, Record<"scheme" | "host" | "path" | "query", string>>;

const brokenEscape = /%(?![\da-f]{2})/i;

function url(text: string): Url {
  if (!hasFormat("uri", text)) fail("the text is no absolute URL or path");
  const [, scheme = "", user = "", host = "", path = "", query = "", fragment = ""] =
    /^(?:([a-z][-a-z\d+.]*):)?(?:(?!^\/{3})\/\/([^/?#]*@)?([^/?#]*))?([^?#]*)(\?[^#]*)?#?(.*)/is.exec(text) ?? [];
  if (brokenEscape.test(fragment)) fail("the URL has a broken escape");
  // What follows a scheme with no slash is opaque, and no path.
  const escaped = /^[/*]/.test(path) ? escapedPath(path) : "";
  const parts = { scheme: scheme.toLowerCase(), host: unescape(host), path: escaped, query: query.slice(1) };
  return new Tagged("URL", [parts.scheme, user, host, escaped || path, query, fragment].join("\n"), parts);
}

/** As it is written, unless that holds a character which must be escaped. */
function escapedPath(path: string): string {
  if (/^[-\w.~!$&'()*+,;=:@[\]%/]*$/.test(path)) return path;
  const escape = (part: string): string => Buffer.from(part).toString("hex").toUpperCase().replace(/../g, "%$&");
  return unescape(path).replace(/[^-\w.~$&+,/:;=@]+/g, escape);
}

function queryOf(query: string): JsonMap {
  charge(20 * query.length);
  // Go leaves out a pair that has a semicolon or a broken escape.
  const pairs = query.split("&").filter((pair) => !pair.includes(";") && !brokenEscape.test(pair));
  const values = Object.create(null) as Record<string, string[]>;
  for (const [name, value] of new URLSearchParams(`&${pairs.join("&")}`)) (values[name] ??= []).push(value);
  return new JsonMap(values);
}

export const urls: Library = {
  cost: { call: 300, character: 30 },
  functions: {
    "url(string): URL": url,
    "isURL(string): bool": (text: string) => hasFormat("uri", text),
    "URL.getScheme(): string": ({ details }: Url) => details.scheme,
    "URL.getHost(): string": ({ details }: Url) => details.host,
    "URL.getHostname(): string": ({ details }: Url) => details.host.replace(/:\d*$/, "").replace(/^\[(.*)\]$/, "$1"),
    "URL.getPort(): string": ({ details }: Url) => /:(\d*)$/.exec(details.host)?.[1] ?? "",
    "URL.getEscapedPath(): string": ({ details }: Url) => details.path,
    "URL.getQuery(): map<string, list<string>>": ({ details }: Url) => queryOf(details.query),
  },
};
