import { existsSync, readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import type { Connection, ExecEntry, UserEntry } from "./connection.ts";
import { runExecPlugin, type ExecCredential, type PluginRun } from "./exec-plugin.ts";

/** Building the options reads files, which is too slow to do for every call. */
const reuseMs = 1000;

/** Turns a connection into the TLS options and headers of a request. Rotated files and expired tokens are renewed. */
export class Login {
  readonly connection: Connection;
  readonly #plugins: Pick<PluginRun, "hasTerminal" | "signal">;
  #recent: { options: Promise<RequestOptions>; until: number } | undefined;
  #fromPlugin: ExecCredential | undefined;
  #fromProvider: (() => Promise<RequestOptions>) | undefined;

  constructor(connection: Connection, plugins: Pick<PluginRun, "hasTerminal" | "signal">) {
    this.connection = connection;
    this.#plugins = plugins;
  }

  /** Calls that arrive while a plugin is running all wait for that one run. */
  requestOptions(): Promise<RequestOptions> {
    if (this.#recent && performance.now() < this.#recent.until) return this.#recent.options;
    const options = this.#build().finally(() => (recent.until = performance.now() + reuseMs));
    const recent = (this.#recent = { options, until: Infinity });
    return options;
  }

  async #build(): Promise<RequestOptions> {
    const { server, cluster, user } = this.connection;
    const skipsVerification = cluster["insecure-skip-tls-verify"] === true;
    // Like kubectl, we send no secret over plain HTTP, unless the kubeconfig says that it accepts the risk.
    if (server.protocol === "http:" && !skipsVerification) return { headers: impersonation(user) };
    const ca = fileOrData(cluster["certificate-authority"], cluster["certificate-authority-data"]);
    const proof = await this.#proof(ca);
    return {
      ca,
      // Go trusts every certificate that it is given, while OpenSSL by default insists on reaching a self-signed root.
      allowPartialTrustChain: ca !== undefined,
      ...(skipsVerification && { rejectUnauthorized: false }),
      ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
      ...proof,
      headers: { ...impersonation(user), ...(proof.headers as OutgoingHttpHeaders | undefined) },
    };
  }

  async #proof(ca: Buffer | undefined): Promise<RequestOptions> {
    const { user } = this.connection;
    const cert = fileOrData(user["client-certificate"], user["client-certificate-data"]);
    const pair = cert && { cert, key: fileOrData(user["client-key"], user["client-key-data"]) };
    const token = tokenOf(user);
    if (token) return { ...pair, headers: bearer(token) };
    if (user.username) return { ...pair, auth: `${user.username}:${user.password ?? ""}` };
    if (user.exec && !pair) {
      const { token, clientCertificateData: cert, clientKeyData: key } = await this.#execCredential(user.exec, ca);
      return { ...(cert && { cert, key }), headers: token ? bearer(token) : {} };
    }
    if (!user["auth-provider"]) return { ...pair };
    // Loaded on demand: it brings in the client library, which is large, and few kubeconfigs have an auth-provider.
    this.#fromProvider ??= (await import("./auth-provider.ts")).authProviderLogin(user["auth-provider"]);
    return { ...pair, ...(await this.#fromProvider()) };
  }

  // A credential with no expiry lasts until the API server refuses it, and then this whole Login is replaced.
  async #execCredential(exec: ExecEntry, ca: Buffer | undefined): Promise<ExecCredential> {
    const hasExpired = Date.parse(this.#fromPlugin?.expirationTimestamp ?? "") <= Date.now();
    if (this.#fromPlugin && !hasExpired) return this.#fromPlugin;
    return (this.#fromPlugin = await runExecPlugin(exec, { ...this.#plugins, cluster: this.connection.cluster, ca }));
  }
}

function fileOrData(path: string | undefined, base64: string | undefined): Buffer | undefined {
  if (path) return readFileSync(path);
  return base64 ? Buffer.from(base64, "base64") : undefined;
}

// Given both, kubectl prefers the file, and uses the token when the file is missing.
function tokenOf({ token, tokenFile }: UserEntry): string | undefined {
  return tokenFile && (!token || existsSync(tokenFile)) ? readFileSync(tokenFile, "utf8") : token;
}

function bearer(token: string): OutgoingHttpHeaders {
  return { authorization: `Bearer ${token}`.trim() };
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  const extras = Object.entries(user["as-user-extra"] ?? {}).map(
    ([key, values]) =>
      [`impersonate-extra-${encodeURIComponent(key).replace(/[()]/g, percentEncoded)}`, values] as const,
  );
  const all = [
    ["impersonate-user", user.as],
    ["impersonate-uid", user["as-uid"]],
    ["impersonate-group", user["as-groups"]],
    ...extras,
  ] as const;
  // The API server reads header values as UTF-8, and Node writes them as Latin-1.
  const asBytes = (value: string): string => Buffer.from(`${value}`).toString("latin1");
  return Object.fromEntries(all.flatMap(([name, values]) => (values ? [[name, [values].flat().map(asBytes)]] : [])));
}

function percentEncoded(character: string): string {
  return `%${character.charCodeAt(0).toString(16)}`;
}
