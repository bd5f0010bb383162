import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { dirname, join } from "node:path";
import { createSecureContext, type TLSSocket } from "node:tls";
import selfsigned from "selfsigned";
import type { TestContext } from "vitest";
import type { ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../../certs/issue.ts";
import { listenOnLoopback, startForwardProxy, type ProxyOptions } from "../../support/forward-proxy.ts";

/** Only a proxy is ever asked for this name, so it is never looked up. */
export const remoteName = "api.cluster.test";
/** Go never proxies a loopback address. It does not count this one as such, though it leads to this machine. */
export const remoteAddress = "0.0.0.0";

async function issueIntermediate(ca: { cert: string; key: string }) {
  const extensions: any = [{ name: "basicConstraints", cA: true, critical: true }];
  const name = [{ name: "commonName", value: "intermediate" }];
  const { cert, private: key } = await selfsigned.generate(name, {
    ca,
    keyType: "ec",
    algorithm: "sha256",
    extensions,
  });
  try {
    createSecureContext({ cert, key });
    if (!new X509Certificate(cert).serialNumber.startsWith("-")) return { cert, key };
  } catch {
    // Now and then the random serial number is one that TLS libraries refuse.
  }
  return issueIntermediate(ca);
}

export async function issueCertificates() {
  const [root, stranger] = [await issueCa("root", Date.now()), await issueCa("stranger", Date.now())];
  const intermediate = await issueIntermediate(root);
  const leaf = await issueLeaf(intermediate, ["127.0.0.1", remoteAddress, remoteName], Date.now());
  const loopbackOnly = await issueLeaf(root, ["127.0.0.1", "localhost"], Date.now());
  return { root, stranger, intermediate, leaf: { ...leaf, cert: `${leaf.cert}\n${intermediate.cert}` }, loopbackOnly };
}

export type Certificates = Awaited<ReturnType<typeof issueCertificates>>;

// Prints the next of the credentials in its first argument, and records what it was given.
const pluginScript = `#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> "$HOME/plugin-runs"
echo "visit the login page, $WHO" >&2
[ "$(grep -c . "$HOME/plugin-runs")" -gt 1 ] && [ -n "$2" ] && shift
sleep "\${DELAY:-0}"
printf '%s' "$1"
exit "\${CODE:-0}"
`;

/** A home folder, and a front for the API server that records who calls. Each client gets a site of its own. */
export function siteOf(plane: ControlPlane, certificates: Certificates, { onTestFinished }: TestContext) {
  const admin = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  const { server: upstream, "certificate-authority": caFile } = admin.clusters[0].cluster;
  const { token } = admin.users[0].user;
  const home = mkdtempSync(join(dirname(plane.kubeconfig), "home-"));
  const callers = new Set<string>();
  const proxies: Awaited<ReturnType<typeof startForwardProxy>>[] = [];
  let port = 0;

  function relay(request: http.IncomingMessage, response: http.ServerResponse, isPlain: boolean) {
    const { method, url, headersDistinct } = request;
    const { host: _host, authorization: [given] = [], ...headers } = headersDistinct;
    const hasCertificate = !isPlain && (request.socket as TLSSocket).getPeerX509Certificate() !== undefined;
    const acting = Object.entries(headers).filter(([name]) => name.startsWith("impersonate-"));
    const proofs = [given?.replace(token, "admin"), hasCertificate && "certificate"];
    const as = acting.map(([name, values]) => `${name.slice(12)}=${Buffer.from(values!.join(), "latin1").toString()}`);
    callers.add([...proofs, ...as.sort()].filter(Boolean).join(" ") || "anonymous");
    if (site.intercept?.(response)) return;
    // Like kubectl proxy, the plain front adds credentials. The front also stands in for the API server's client CA.
    const authorization = isPlain || hasCertificate ? `Bearer ${token}` : given;
    const options = {
      method,
      headers: { ...headers, ...(authorization && { authorization }) },
      ca: readFileSync(caFile),
    };
    const onward = https.request(upstream + url, options, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  }

  const site = {
    token,
    certificates,
    cluster: {} as Record<string, any>,
    user: { token } as Record<string, any>,
    env: {} as Record<string, string>,
    /** Return true to keep a request from the API server. */
    intercept: undefined as ((response: http.ServerResponse) => unknown) | undefined,
    /** Opens the front, and points the cluster at it under this host name. */
    async serve({ host = "127.0.0.1", isPlain = false, pair = certificates.leaf } = {}) {
      const tls = { ...pair, requestCert: true, rejectUnauthorized: false };
      const server: http.Server = isPlain ? http.createServer() : https.createServer(tls);
      server.on("request", (request, response) => relay(request, response, isPlain));
      port = await listenOnLoopback(server, onTestFinished);
      const ca = isPlain ? {} : { "certificate-authority-data": btoa(certificates.root.cert) };
      site.cluster = { server: `${isPlain ? "http" : "https"}://${host}:${port}`, ...ca };
    },
    async proxy(options?: ProxyOptions) {
      proxies.push(await startForwardProxy(port, onTestFinished, options));
      return proxies.at(-1)!;
    },
    /** Writes a file beside the kubeconfig, and gives its path. */
    write(name: string, content: string | object) {
      const path = join(home, "kube", name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o700 });
      return path;
    },
    /** Logs in with a plugin that prints the first status on its first run, and the second, if any, after that. */
    plugin(statuses: object[], { env = {}, ...more }: Record<string, any> = {}) {
      site.write("bin/login", pluginScript);
      const apiVersion = "client.authentication.k8s.io/v1";
      const args = statuses.map((status) => JSON.stringify({ apiVersion, kind: "ExecCredential", status }));
      const variables = Object.entries({ WHO: "tester", ...env }).map(([name, value]) => ({ name, value }));
      site.user = {
        exec: { apiVersion, command: "./bin/login", args, env: variables, interactiveMode: "IfAvailable", ...more },
      };
    },
    config: (): any => ({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "here",
      contexts: [{ name: "here", context: { cluster: "here", user: "me" } }],
      clusters: [{ name: "here", cluster: site.cluster }],
      users: [{ name: "me", user: site.user }],
    }),
    environment: () => ({
      PATH: process.env["PATH"]!,
      HOME: home,
      // Where kubectl goes when it finds no server, in place of port 8080.
      KUBERNETES_MASTER: `https://127.0.0.1:${port}`,
      ...site.env,
      KUBECONFIG: site.env["KUBECONFIG"] ?? site.write("config", site.config()),
    }),
    pluginRuns() {
      const path = join(home, "plugin-runs");
      const text = existsSync(path) ? readFileSync(path, "utf8").replaceAll(`:${port}`, ":PORT") : "";
      return text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
    },
    proxied: () => proxies.flatMap(({ asked }) => asked),
    async run(program: string, ...args: string[]) {
      const [connects, stderr] = await new Promise<[boolean, string]>((resolve) => {
        const options = { env: site.environment(), cwd: home };
        execFile(program, args, options, (error, _stdout, stderr) => resolve([!error, stderr])).stdin!.end();
      });
      const runs = site.pluginRuns();
      const outcome = {
        connects,
        callers: [...callers],
        proxied: [...new Set(site.proxied())],
        // kubectl tries again and again after a failure, and runs the plugin each time.
        pluginRuns: connects ? runs : runs.slice(0, 1),
        showsPluginOutput: stderr.includes("visit the login page, tester"),
      };
      return { outcome, stderr };
    },
  };
  return site;
}

export type Site = ReturnType<typeof siteOf>;
