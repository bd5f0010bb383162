import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { dirname, resolve, sep } from "node:path";
import { text } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { jsonObjectIn } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import { within } from "../base/timing.ts";
import { withScheme } from "./proxy.ts";

/** The parts of a kubeconfig that `KubeConfig` drops. */
interface Unread {
  users?: { name: unknown; user?: UserFields }[];
  clusters?: { name: unknown; cluster?: { extensions?: { name: string; extension: unknown }[] } }[];
}

interface UserFields {
  tokenFile?: string;
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
  exec?: Plugin;
}

interface Plugin {
  command: string;
  apiVersion?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
}

type ExecCredential = Partial<
  Record<"token" | "clientCertificateData" | "clientKeyData" | "expirationTimestamp", string>
>;

/** Whether a credential plugin may use the standard input, and a signal that ends it. */
export interface PluginHost {
  hasTerminal: boolean;
  signal: AbortSignal;
}

/** A person may have to open a browser and find a second factor. */
const loginMinutes = 5;

/** client-node's `KubeConfig`, plus what it lacks beside kubectl. */
export class KubectlConfig extends KubeConfig {
  /** What the credential plugin last printed. It is used until it expires, or until this is cleared. */
  pluginCredential: ExecCredential | undefined;
  #user: UserFields = {};
  #clusterExtension: unknown = null;
  readonly #host: PluginHost;

  constructor(host: PluginHost) {
    super();
    this.#host = host;
  }

  /** Loads a list of files. The first to define a name wins, and missing files and broken entries are skipped. */
  async loadFromFiles(paths: readonly string[], context = ""): Promise<void> {
    this.currentContext = context;
    // If no file exists, reading the first one gives the error.
    const existing = paths.filter((path) => existsSync(path));
    const files: Unread[] = [];
    for (const path of existing.length > 0 ? existing : paths) {
      const file = await this.#addFile(path).catch((cause: unknown) => {
        // The lines after the first quote the file, which holds secrets.
        const [reason] = messageOf(cause).split("\n");
        throw new Error(`cannot read the kubeconfig ${path} (${reason}): check --kubeconfig or KUBECONFIG`, { cause });
      });
      files.push(file);
    }
    const current = this.getContextObject(this.currentContext);
    const user = files.flatMap((file) => file.users ?? []).find(({ name }) => String(name) === current?.user);
    const cluster = files.flatMap((file) => file.clusters ?? []).find(({ name }) => String(name) === current?.cluster);
    const forPlugin = cluster?.cluster?.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec");
    this.#user = user?.user ?? {};
    this.#clusterExtension = forPlugin?.extension ?? null;
    // KubeConfig applies a cluster's CA only if the context has a user.
    if (current && !this.getCurrentUser()) this.users.push({ name: current.user });
  }

  async #addFile(path: string): Promise<Unread> {
    // A Pod needs no YAML parser. The package is CommonJS, so the bundle gives it only a default export.
    const { default: yaml } = await import("yaml");
    // kubectl reads YAML 1.1, allows a repeated key, and leaves a date as text.
    const content = (yaml.parse(readFileSync(path, "utf8"), {
      version: "1.1",
      uniqueKeys: false,
      logLevel: "error",
      customTags: (tags) => tags.filter((tag) => typeof tag === "string" || !tag.tag.endsWith(":timestamp")),
    }) ?? {}) as Unread;
    if (typeof content !== "object" || Array.isArray(content)) throw new Error("it is not a YAML mapping");
    const [file, folder] = [new KubeConfig(), dirname(resolve(path))];
    const numbersAsText = (_key: string, value: unknown): unknown => (typeof value === "number" ? `${value}` : value);
    file.loadFromString(JSON.stringify(content, numbersAsText), { onInvalidEntry: "filter" });
    file.makePathsAbsolute(folder);
    for (const { user } of content.users ?? []) {
      if (user?.tokenFile) user.tokenFile = resolve(folder, user.tokenFile);
      // A command with no separator is looked for on PATH.
      if (user?.exec?.command?.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
    }
    this.currentContext ||= file.currentContext;
    this.contexts.push(...file.contexts);
    for (const { server, proxyUrl, ...cluster } of file.clusters) {
      this.clusters.push({ ...cluster, server: withScheme(server), proxyUrl: proxyUrl && withScheme(proxyUrl) });
    }
    // KubeConfig would run a plugin with no terminal, no KUBERNETES_EXEC_INFO and no way to end it.
    const overrides = { exec: undefined, impersonateUser: undefined };
    this.users.push(...file.users.map((user) => ({ ...user, ...overrides, password: user.password ?? "" })));
    return content;
  }

  /** The TLS options and headers of a request. */
  async requestOptions(): Promise<RequestOptions> {
    const cluster = this.getCurrentCluster();
    const { tokenFile, exec } = this.#user;
    const headers: OutgoingHttpHeaders = {};
    const options: RequestOptions = { headers };
    // KubeConfig refuses plain HTTP. kubectl allows it, and sends no secret.
    if (cluster && /^http:/i.test(cluster.server) && !cluster.skipTLSVerify)
      return { headers: impersonation(this.#user) };
    await this.applyToHTTPSOptions(options);
    // Given both, kubectl prefers the file, and uses the token when the file is missing.
    if (tokenFile && (!headers["Authorization"] || existsSync(tokenFile))) {
      headers["Authorization"] = `Bearer ${readFileSync(tokenFile, "utf8")}`;
    }
    if (exec && !headers["Authorization"] && !options.auth && !options.cert) {
      const hasExpired = Date.parse(this.pluginCredential?.expirationTimestamp ?? "") <= Date.now();
      if (!this.pluginCredential || hasExpired) this.pluginCredential = await this.#run(exec, options.ca as Buffer);
      const { token, clientCertificateData: cert, clientKeyData: key } = this.pluginCredential;
      if (token) headers["Authorization"] = `Bearer ${token}`;
      if (cert) Object.assign(options, { cert, key });
    }
    if (headers["Authorization"]) headers["Authorization"] = String(headers["Authorization"]).trim();
    Object.assign(headers, impersonation(this.#user));
    // Go trusts every certificate that it is given, while OpenSSL by default insists on reaching a self-signed root.
    return { ...options, allowPartialTrustChain: options.ca !== undefined };
  }

  async #run(exec: Plugin, ca: Buffer | undefined): Promise<ExecCredential> {
    const failure = (what: string, cause?: unknown): Error =>
      new Error(`the credential plugin ${exec.command} ${what}`, { cause });
    const interactive = this.#host.hasTerminal && exec.interactiveMode !== "Never";
    if (!exec.command) throw new Error("the kubeconfig's credential plugin has no command");
    if (!interactive && exec.interactiveMode === "Always") throw failure("needs a terminal");

    const { server, tlsServerName, skipTLSVerify, proxyUrl } = this.getCurrentCluster() ?? {};
    const cluster = {
      server,
      "tls-server-name": tlsServerName || undefined,
      "insecure-skip-tls-verify": skipTLSVerify || undefined,
      "certificate-authority-data": ca?.toString("base64"),
      "proxy-url": proxyUrl || undefined,
      config: this.#clusterExtension,
    };
    const info = {
      kind: "ExecCredential",
      apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1",
      spec: { cluster: exec.provideClusterInfo ? cluster : undefined, interactive },
    };
    const given = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
    const plugin = spawn(exec.command, exec.args ?? [], {
      env: { ...process.env, ...given, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
      stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
      signal: this.#host.signal,
    });
    const finished = Promise.all([text(plugin.stdout), once(plugin, "exit")]);
    const late = (): Error => new Error(`no login in ${loginMinutes} minutes`);
    const [output, [code, killedBy]] = await within(loginMinutes * 60_000, finished, late).catch((cause: unknown) => {
      plugin.kill("SIGKILL");
      plugin.stdout.destroy();
      if ((cause as NodeJS.ErrnoException).code !== "ENOENT") throw failure(`failed: ${messageOf(cause)}`, cause);
      throw failure(`is not installed${exec.installHint ? `: ${exec.installHint.trim().replace(/\s+/g, " ")}` : ""}`);
    });
    if (code !== 0) throw failure(code === null ? `was ended by ${killedBy}` : `exited with code ${code}`);
    // A parser's error would quote the output, which may hold a token.
    const status = jsonObjectIn(output)?.["status"] as ExecCredential | undefined;
    if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
    throw failure("printed no ExecCredential with a token, or a certificate and its key");
  }
}

function impersonation(user: UserFields): OutgoingHttpHeaders {
  const escaped = (key: string): string => encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const extra = Object.entries(user["as-user-extra"] ?? {}).map(
    ([key, all]) => [`Extra-${escaped(key)}`, all] as const,
  );
  const given = [["User", user.as], ["Uid", user["as-uid"]], ["Group", user["as-groups"]], ...extra] as const;
  // The API server reads header values as UTF-8, and Node writes them as Latin-1.
  const asBytes = (value: string): string => Buffer.from(`${value}`).toString("latin1");
  const headers = given.flatMap(([name, all]) => (all ? [[`Impersonate-${name}`, [all].flat().map(asBytes)]] : []));
  return Object.fromEntries(headers);
}
