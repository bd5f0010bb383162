import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isJsonObject } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import type { ClusterEntry, ExecEntry } from "./connection.ts";

/** The `status` of the ExecCredential that a plugin prints. */
export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

export interface PluginRun {
  cluster: ClusterEntry;
  /** The cluster's CA, wherever the kubeconfig keeps it. */
  ca: Buffer | undefined;
  /** Whether the standard input is a terminal that the plugin may use. */
  hasTerminal: boolean;
  /** Ends the plugin. */
  signal: AbortSignal;
}

/** A person may have to open a browser and find a second factor. */
const loginMinutes = 5;

/** Runs a kubeconfig's credential plugin as kubectl does. What it writes to its standard error goes to ours. */
export async function runExecPlugin(exec: ExecEntry, run: PluginRun): Promise<ExecCredential> {
  const failure = (what: string, cause?: unknown): Error =>
    new Error(`the credential plugin ${exec.command} ${what}`, { cause });
  const interactive = run.hasTerminal && exec.interactiveMode !== "Never";
  if (!interactive && exec.interactiveMode === "Always") throw failure("needs a terminal");

  const given = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value]));
  const info = {
    kind: "ExecCredential",
    apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1",
    spec: { cluster: exec.provideClusterInfo ? clusterInfo(run) : undefined, interactive },
  };
  const plugin = spawn(exec.command, exec.args ?? [], {
    env: { ...process.env, ...given, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: run.signal,
  });
  const late = setTimeout(
    () => plugin.stdout.destroy(new Error(`no login in ${loginMinutes} minutes`)),
    loginMinutes * 60_000,
  );
  const [output, [code, killedBy]] = await Promise.all([text(plugin.stdout), once(plugin, "exit")])
    .catch((cause: unknown) => {
      plugin.kill("SIGKILL");
      plugin.stdout.destroy();
      if ((cause as NodeJS.ErrnoException).code !== "ENOENT") throw failure(`failed: ${messageOf(cause)}`, cause);
      throw failure(`is not installed${exec.installHint ? `: ${exec.installHint.trim().replace(/\s+/g, " ")}` : ""}`);
    })
    .finally(() => clearTimeout(late));
  if (code !== 0) throw failure(code === null ? `was ended by ${killedBy}` : `exited with code ${code}`);

  const credential = credentialIn(output);
  if (credential?.token || (credential?.clientCertificateData && credential.clientKeyData)) return credential;
  throw failure("printed no ExecCredential with a token, or a certificate and its key");
}

function clusterInfo({ cluster, ca }: PluginRun): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] || undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca?.toString("base64"),
    "proxy-url": cluster["proxy-url"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}

// The parser's own error is dropped, because it quotes the output, which may hold a token.
function credentialIn(output: string): ExecCredential | undefined {
  try {
    const printed: unknown = JSON.parse(output);
    return isJsonObject(printed) && isJsonObject(printed["status"]) ? printed["status"] : undefined;
  } catch {
    return undefined;
  }
}
