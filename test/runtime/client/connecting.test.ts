import { join } from "node:path";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { loadCredentials } from "../../../runtime/client/credentials.ts";
import { proxyFromEnvironment } from "../../../runtime/client/proxy.ts";
import { retryDelayMs } from "../../../runtime/client/retries.ts";
import { folderWith } from "../../cli/run-command.ts";
import { seeded } from "../../support/arbitraries.ts";

afterEach(() => vi.unstubAllEnvs());

const isProxied = (host: string, NO_PROXY: string) =>
  proxyFromEnvironment(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY }) !== undefined;

test.each([
  ["", ["localhost", "127.9.9.9", "[::1]"], ["a.test", "10.0.0.1"]],
  ["*", ["a.test", "10.0.0.1"], []],
  ["A.test", ["a.test", "b.a.test:6443"], ["ba.test", "a.test.b"]],
  [".a.test, *.b.test", ["x.a.test", "x.b.test"], ["a.test", "b.test"]],
  ["a.test:6443,b.test:443", ["a.test:6443", "b.test"], ["a.test", "b.test:6443"]],
  ["10.0.0.1,10.0.0.2:6443,0.3", ["10.0.0.1:1", "10.0.0.2:6443"], ["10.0.0.2", "10.0.0.3", "10.0.0.11"]],
  ["10.96.0.0/12,fd00::/8", ["10.111.255.255", "[fd12::1]"], ["10.112.0.0", "[fe80::1]", "a.test"]],
  ["fd00:0::1,[fd00::2]:6443", ["[fd00::1]", "[fd00::2]:6443"], ["[fd00::2]"]],
  [",,10.0.0.0/99,a.test/8,:443", [], ["10.0.0.0", "a.test"]],
])("NO_PROXY=%j", (noProxy, direct, proxied) => {
  expect([...direct, ...proxied].filter((host) => isProxied(host, noProxy))).toEqual(proxied);
});

test("a range in NO_PROXY covers exactly the addresses with its prefix, whatever else is listed", () => {
  const address = fc.integer({ min: 0x0a000000, max: 0x0a0000ff });
  const dotted = (value: number) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");
  const junk = fc.string({ unit: fc.constantFrom(..."a:[]/.9, ".split("")) });
  fc.assert(
    fc.property(address, address, fc.integer({ min: 24, max: 32 }), junk, (host, network, bits, other) => {
      const isInside = host >>> (32 - bits) === network >>> (32 - bits);
      expect(isProxied(dotted(host), `${other},${dotted(network)}/${bits}`)).toBe(!isInside);
    }),
    seeded,
  );
});

test("a proxy that cannot be used is refused by the name of its variable, and its password is not shown", () => {
  expect(() => proxyFromEnvironment(new URL("https://a.test"), { HTTPS_PROXY: "ftp://me:secret@b.test" })).toThrow(
    /^HTTPS_PROXY is not the URL of an http, https or socks5 proxy$/,
  );
});

test.each([
  [{ status: 503, retryAfter: "2", isWrite: true }, 2000],
  [{ status: 503 }, undefined],
  [{ status: 503, retryAfter: "soon" }, undefined],
  [{ status: 504, retryAfter: "1" }, 1000],
  [{ status: 504, retryAfter: "1", isWrite: true }, undefined],
  [{ status: 409, retryAfter: "1" }, undefined],
  [{ status: 429, attempts: 2 }, 250],
  [{ status: 429, attempts: 3 }, undefined],
  [{ status: 429, retryAfter: "0", attempts: 10 }, 250],
  [{ status: 429, retryAfter: "1", attempts: 11 }, undefined],
  [{ status: 503, retryAfter: "3600", attempts: 2 }, 60_000],
  [{ status: 503, retryAfter: "1", attempts: 3, remainingMs: 900 }, undefined],
])("%j is sent again after %j ms", (given, delayMs) => {
  expect(retryDelayMs({ retryAfter: undefined, isWrite: false, attempts: 1, remainingMs: 15_000, ...given })).toBe(
    delayMs,
  );
});

test.each([
  ["10.96.0.1", "6443", "https://10.96.0.1:6443/"],
  ["10.96.0.1", "8080", "https://10.96.0.1:8080/"],
  ["fd00::1", "6443", "https://[fd00::1]:6443/"],
])("a Pod's account at %s, port %s", async (host, port, href) => {
  vi.stubEnv("KUBERNETES_SERVICE_HOST", host);
  vi.stubEnv("KUBERNETES_SERVICE_PORT", port);
  const account = "var/run/secrets/kubernetes.io/serviceaccount";
  const podRoot = folderWith({
    [`${account}/token`]: "t\n",
    [`${account}/ca.crt`]: "c",
    [`${account}/namespace`]: "team\n",
  });
  const credentials = await loadCredentials(undefined, { podRoot, environment: { HTTPS_PROXY: "proxy.test" } });
  expect(credentials).toMatchObject({ server: new URL(href), namespace: "team", proxy: undefined });
  expect(await credentials.login()).toMatchObject({ ca: Buffer.from("c"), headers: { Authorization: "Bearer t" } });
  await expect(loadCredentials(undefined, { podRoot: folderWith({}) })).rejects.toThrow("no cluster to connect to");
});

test.each([
  ["no user", "", undefined, undefined],
  ["a user that is not defined", ", user: gone", undefined, undefined],
  ["a name that is a number", ", user: 2024", "Bearer 1234", undefined],
  ["a token beside a missing tokenFile", ", user: both", "Bearer t", undefined],
  ["a username and no password", ", user: basic", undefined, "me:"],
])("a context with %s trusts its cluster's CA, and logs in as kubectl does", async (_name, user, bearer, auth) => {
  const config = `current-context: a
contexts: [{ name: a, context: { cluster: a${user} } }]
clusters: [{ name: a, cluster: { server: "https://127.0.0.1:1", certificate-authority-data: Yw== } }]
users:
  - { name: "2024", user: { token: 1234 } }
  - { name: both, user: { token: t, tokenFile: gone } }
  - { name: basic, user: { username: me } }`;
  const options: any = await (await loadCredentials(join(folderWith({ config }), "config"))).login();
  expect([String(options.ca), options.headers.Authorization, options.auth]).toEqual(["c", bearer, auth]);
});

test.each([
  ["namespace: team", "team"],
  ["namespace: 2024-01-01", "2024-01-01"],
  ["user: me", undefined],
])("a context with %j has the namespace %j", async (field, namespace) => {
  const config = `current-context: a
contexts: [{ name: a, context: { cluster: a, ${field} } }]
clusters: [{ name: a, cluster: { server: "https://127.0.0.1:1" } }]`;
  expect((await loadCredentials(join(folderWith({ config }), "config"))).namespace).toBe(namespace);
});
