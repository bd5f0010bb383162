import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test, type TestContext } from "vitest";
import { stringify } from "yaml";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { freePort } from "../../../runtime/testing/processes.ts";
import { runBuilt } from "../../cli/run-command.ts";
import { eventually } from "../../support/eventually.ts";
import { spawnService } from "../../support/service-process.ts";
import { issueCertificates, remoteAddress, remoteName, siteOf, type Certificates, type Site } from "./site.ts";

let plane: ControlPlane;
let certificates: Certificates;
beforeAll(async () => {
  [plane, certificates] = await Promise.all([startControlPlane(), issueCertificates()]);
  await plane.kubectl(["create", "-f", "-"], (await runBuilt(["manifests", "crds"])).stdout);
  await plane.kubectl(["wait", "--for=condition=Established", "crds", "--all"]);
});
afterAll(() => plane.stop());

const audit = [process.execPath, resolve("dist/main.js"), "audit"] as const;
const connected = { connects: true, callers: ["Bearer admin"], proxied: [], pluginRuns: [], showsPluginOutput: false };
const refused = { connects: false, callers: [] };
const execInfo = (spec = {}) => ({
  apiVersion: "client.authentication.k8s.io/v1",
  kind: "ExecCredential",
  spec: { interactive: false, ...spec },
});
const loggedIn = { pluginRuns: [execInfo()], showsPluginOutput: true };

const trusting = (pick: (all: Certificates) => { cert: string }) => (site: Site) =>
  (site.cluster["certificate-authority-data"] = btoa(pick(site.certificates).cert));
const turnedAway =
  (times: number, status: number, headers = {}) =>
  (site: Site) => {
    let count = 0;
    site.intercept = (response) => count++ < times && response.writeHead(status, headers).end();
  };
const listed = (files: (site: Site) => (string | object)[]) => (site: Site) =>
  (site.env["KUBECONFIG"] = files(site)
    .map((content, index) => site.write(`${index}`, content))
    .join(":"));
const behindProxy =
  (host: string, env: (url: string) => object, options = {}) =>
  async (site: Site) => {
    await site.serve({ host, ...options });
    Object.assign(site.env, env((await site.proxy(options)).url));
  };

/** A name, how to set the site up, how the outcome differs from a plain connection, and what our error says. */
type Row = [string, (site: Site) => unknown, object?, string?];

const servers: Row[] = [
  ["a root CA", () => {}],
  ["a CA that is an intermediate", trusting((all) => all.intermediate)],
  ["another CA", trusting((all) => all.stranger), refused, "unable to get local issuer certificate"],
  ["no verification", (site) => (site.cluster = { server: site.cluster["server"], "insecure-skip-tls-verify": true })],
  ["a tls-server-name that is served", (site) => (site.cluster["tls-server-name"] = remoteName)],
  ["a tls-server-name that is not", (site) => (site.cluster["tls-server-name"] = "other.test"), refused, "altnames"],
  ["an http server, which gets no token", (site) => site.serve({ isPlain: true }), { callers: ["anonymous"] }],
  ["four 503s with Retry-After", turnedAway(4, 503, { "retry-after": "1" })],
  ["four 429s with Retry-After", turnedAway(4, 429, { "retry-after": "1" })],
  ["503s with no Retry-After", turnedAway(Infinity, 503), { connects: false }, "HTTP 503"],
];

const files: Row[] = [
  ["an empty file and one of comments in the list", listed((site) => ["", "# nothing\n", site.config()])],
  [
    "a missing file in the list",
    (site) => (site.env["KUBECONFIG"] = `/no/such/file:${site.write("a", site.config())}`),
  ],
  [
    "a file that is not YAML in the list",
    listed((site) => [site.config(), "a: [\n"]),
    refused,
    "cannot read the kubeconfig",
  ],
  ["a byte order mark and CRLF", listed((site) => [`\ufeff${stringify(site.config()).replaceAll("\n", "\r\n")}`])],
  [
    "entries spread over files, of which the first wins",
    listed((site) => [
      { ...site.config(), clusters: null, "current-context": "" },
      { ...site.config(), users: [{ name: "me", user: { token: "wrong" } }] },
    ]),
  ],
  [
    "unrelated broken entries",
    listed((site) => {
      const config = site.config();
      config.contexts.unshift({ name: "bare" }, { name: "stale", context: { cluster: "", user: "gone" } });
      config.clusters.unshift({ name: "serverless", cluster: { "certificate-authority": "/no/such/file" } });
      config.users.unshift({ name: "fileless", user: { tokenFile: "/no/such/file" } });
      return [config];
    }),
  ],
  [
    "a current context that does not exist",
    listed((site) => [{ ...site.config(), "current-context": "gone" }]),
    refused,
    'has no context named "gone"',
  ],
];

const users: Row[] = [
  [
    "a wrong token",
    (site) => (site.user = { token: "wrong" }),
    { connects: false, callers: ["Bearer wrong"] },
    "Unauthorized",
  ],
  [
    "a relative tokenFile and CA file",
    (site) => {
      site.write("token", `${site.token}\n`);
      site.write("ca.pem", site.certificates.root.cert);
      site.user = { tokenFile: "token" };
      site.cluster = { server: site.cluster["server"], "certificate-authority": "ca.pem" };
    },
  ],
  ["a missing tokenFile", (site) => (site.user = { tokenFile: "gone" }), refused, "kube/gone"],
  [
    "a client certificate",
    (site) => {
      const { cert, key } = site.certificates.loopbackOnly;
      site.user = { "client-certificate-data": btoa(cert), "client-key": site.write("key.pem", key) };
    },
    { callers: ["certificate"] },
  ],
  [
    "as, as-uid, as-groups and as-user-extra",
    (site) => {
      const extra = { "acme.example/team": ["a", "b"] };
      Object.assign(site.user, {
        as: "zoë",
        "as-uid": "7",
        "as-groups": ["a", "system:masters"],
        "as-user-extra": extra,
      });
    },
    { callers: ["Bearer admin extra-acme.example%2fteam=a,b group=a,system:masters uid=7 user=zoë"] },
  ],
  [
    "as, with no rights",
    (site) => (site.user["as"] = "nobody"),
    { connects: false, callers: ["Bearer admin user=nobody"] },
    "forbidden",
  ],
  [
    "an oidc auth-provider",
    (site) => {
      const config = { "id-token": idToken, "client-id": "a", "idp-issuer-url": site.cluster["server"] };
      const { cert, key } = site.certificates.loopbackOnly;
      const pair = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
      site.user = { ...pair, "auth-provider": { name: "oidc", config } };
    },
    { callers: [expect.stringMatching(/^Bearer e30\.\w+\.c2ln certificate$/)] },
  ],
];
const idToken = `e30.${Buffer.from('{"exp":99999999999}').toString("base64url")}.c2ln`;

const proxies: Row[] = [
  ["HTTPS_PROXY", behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url })), { proxied: [remoteName] }],
  [
    "https_proxy with a password and no scheme, to an IP address",
    behindProxy(remoteAddress, (url) => ({ https_proxy: url.replace("http://", "me:p%40ss@") })),
    { proxied: [`me:p@ss@${remoteAddress}`] },
  ],
  [
    "a proxy, to an IP address that the certificate lacks",
    (site) => behindProxy(remoteAddress, (url) => ({ HTTPS_PROXY: url }), { pair: certificates.loopbackOnly })(site),
    { ...refused, proxied: [remoteAddress] },
    "altnames",
  ],
  ["NO_PROXY with a range", behindProxy(remoteAddress, (url) => ({ HTTPS_PROXY: url, NO_PROXY: "a.test, 0.0.0.0/8" }))],
  [
    "NO_PROXY that misses",
    behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url, NO_PROXY: `luster.test,.${remoteName},${remoteName}:1` })),
    { proxied: [remoteName] },
  ],
  ["HTTPS_PROXY and a loopback server", behindProxy("127.0.0.1", (url) => ({ HTTPS_PROXY: url }))],
  ["HTTP_PROXY and an https server", behindProxy(remoteAddress, (url) => ({ HTTP_PROXY: url }))],
  [
    "HTTP_PROXY and an http server",
    behindProxy(remoteName, (url) => ({ HTTP_PROXY: url }), { isPlain: true }),
    { callers: ["anonymous"], proxied: [remoteName] },
  ],
  [
    "a SOCKS proxy",
    behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url }), { type: "socks5" }),
    { proxied: [remoteName] },
  ],
  [
    "an https proxy",
    async (site) => {
      const { root, leaf } = site.certificates;
      await behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url }), { type: "https", pair: leaf })(site);
      site.env["NODE_EXTRA_CA_CERTS"] = site.write("root.pem", root.cert);
    },
    { proxied: [remoteName] },
  ],
  [
    "a proxy that answers 404",
    behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url }), { refuseWith: 404 }),
    { ...refused, proxied: [remoteName] },
    "opened no tunnel: HTTP 404",
  ],
  [
    "proxy-url, over the environment",
    async (site) => {
      site.cluster["proxy-url"] = (await site.proxy()).url;
      site.env = { HTTPS_PROXY: (await site.proxy({ refuseWith: 403 })).url, NO_PROXY: "*" };
    },
    { proxied: ["127.0.0.1"] },
  ],
];

const plugins: Row[] = [
  [
    "a slow login, with a token that has no expiry",
    (site) => site.plugin([{ token: site.token }], { env: { DELAY: "16" } }),
    loggedIn,
  ],
  [
    "provideClusterInfo",
    (site) => {
      site.plugin([{ token: site.token, expirationTimestamp: "2999-01-01T00:00:00Z" }], { provideClusterInfo: true });
      site.cluster["extensions"] = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }];
    },
    {
      ...loggedIn,
      pluginRuns: [
        execInfo({
          cluster: {
            server: "https://127.0.0.1:PORT",
            "certificate-authority-data": expect.any(String),
            config: { audience: "a" },
          },
        }),
      ],
    },
  ],
  [
    "a command on PATH that prints a certificate",
    (site) => {
      const { cert, key } = site.certificates.loopbackOnly;
      site.plugin([{ clientCertificateData: cert, clientKeyData: key }], { command: "login" });
      site.env["PATH"] = `${join(site.write("unused", ""), "../bin")}:${process.env["PATH"]}`;
    },
    { ...loggedIn, callers: ["certificate"] },
  ],
  [
    "a token that meets a 401",
    (site) => site.plugin([{ token: "revoked" }, { token: site.token }]),
    { ...loggedIn, callers: ["Bearer revoked", "Bearer admin"], pluginRuns: [execInfo(), execInfo()] },
  ],
  [
    "a token beside the plugin",
    (site) => {
      site.plugin([{ token: "unused" }]);
      site.user["token"] = site.token;
    },
  ],
  [
    "a plugin that fails",
    (site) => site.plugin([{}], { env: { CODE: "3" } }),
    { ...refused, ...loggedIn },
    "exited with code 3",
  ],
  [
    "a plugin that prints no token",
    (site) => site.plugin([{}]),
    { ...refused, ...loggedIn },
    "printed no ExecCredential",
  ],
  [
    "a plugin that is not installed",
    (site) => site.plugin([], { command: "no-such-plugin", installHint: "Ask the\nplatform team." }),
    refused,
    "no-such-plugin is not installed: Ask the platform team.",
  ],
  [
    "a plugin that needs a terminal",
    (site) => site.plugin([], { interactiveMode: "Always" }),
    refused,
    "needs a terminal",
  ],
];

async function siteWith(setUp: Row[1], context: TestContext) {
  const site = siteOf(plane, certificates, context);
  await site.serve();
  await setUp(site);
  return site;
}

describe.concurrent("kubectl and audit have the same outcome with", () => {
  test.for([...plugins, ...servers, ...files, ...users, ...proxies])(
    "%s",
    async ([, setUp, differences, error], context) => {
      const sites = [await siteWith(setUp, context), await siteWith(setUp, context)] as const;
      const [theirs, ours] = await Promise.all([
        sites[0].run(plane.binaries.kubectl, "get", "providers.terraform.appvia.io"),
        sites[1].run(...audit),
      ]);
      expect(theirs.outcome, theirs.stderr).toEqual({ ...connected, ...differences });
      expect(ours.outcome, ours.stderr).toEqual(theirs.outcome);
      if (error) expect(ours.stderr.trimEnd().split("\n").at(-1)).toContain(error);
    },
  );
});

describe.concurrent("serve", () => {
  const flags = ["--enable-webhooks=false", "--leader-elect=false", "--bind-address=127.0.0.1", "--metrics-port=0"];

  test("works through HTTPS_PROXY, and runs a plugin again only when its token expires", async (context) => {
    const site = await siteWith(
      behindProxy(remoteName, (url) => ({ HTTPS_PROXY: url })),
      context,
    );
    const expirationTimestamp = new Date(Date.now() - 1000).toISOString();
    site.plugin([{ token: site.token, expirationTimestamp }, { token: site.token }]);
    const port = await freePort();
    const service = spawnService(["serve", ...flags, `--health-port=${port}`], site.environment());
    context.onTestFinished(() => void service.stop());
    await service.untilReady(`http://127.0.0.1:${port}/readyz`);
    // Each new Provider makes the controller call the API server.
    let count = 0;
    const reconcileOne = async () => {
      const name = `provider-${count++}`;
      const provider = { apiVersion: "terraform.appvia.io/v1alpha1", kind: "Provider", metadata: { name } };
      const spec = { provider: "aws", source: "injected", serviceAccount: "none" };
      await plane.kubectl(["create", "-f", "-"], JSON.stringify({ ...provider, spec }));
      await plane.kubectl(["wait", "--for=jsonpath={.status.conditions}", `provider/${name}`]);
      await plane.kubectl(["delete", `provider/${name}`]);
    };
    while (site.pluginRuns().length < 2 && count < 30) await reconcileOne();
    await reconcileOne();
    expect([site.pluginRuns().length, await service.stop()]).toEqual([2, 0]);
    expect(site.proxied()).toContain(remoteName);
  });

  test("ends on SIGTERM during a login, and ends the plugin", async (context) => {
    const site = await siteWith(() => {}, context);
    site.plugin([], {
      command: site.write("wait", '#!/bin/sh\necho "{\\"pid\\": $$}" > "$HOME/plugin-runs"\nexec sleep 200\n'),
    });
    const service = spawnService(["serve", ...flags, "--health-port=0"], site.environment());
    await eventually(() => expect(site.pluginRuns()).toHaveLength(1));
    // The plugin shares the service's standard error, so `stop` resolves only once both have ended.
    expect([await service.stop(), service.stderr]).toEqual([0, []]);
  });
});
