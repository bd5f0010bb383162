import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import type { Connection } from "./connection.ts";

/** The connection that the kubelet gives a Pod: its service account's files, and two variables with the address. */
export function podAccount(folder = "/var/run/secrets/kubernetes.io/serviceaccount"): Connection {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const [tokenFile, namespaceFile] = [join(folder, "token"), join(folder, "namespace")];
  if (!host || !port || !existsSync(tokenFile)) {
    throw new Error("no cluster to connect to: set KUBECONFIG or --kubeconfig, or run in a Pod with a service account");
  }
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    context: undefined,
    server: new URL(server),
    namespace: existsSync(namespaceFile) ? readFileSync(namespaceFile, "utf8").trim() : undefined,
    cluster: { server, "certificate-authority": join(folder, "ca.crt") },
    user: { tokenFile },
  };
}
