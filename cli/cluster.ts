import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Operator } from "../runtime/operator/operator.ts";
import type { StartOptions } from "../runtime/operator/options.ts";
import { Client } from "../runtime/client/client.ts";
import { loadCredentials } from "../runtime/client/credentials.ts";
import { Transport } from "../runtime/client/transport.ts";
import { surroundings } from "./surroundings.ts";

/** Does the work of a command that a person typed, and then closes its connections. */
export async function withCluster<T>(
  { name }: Operator,
  { kubeconfig }: StartOptions,
  work: (client: Client, contextNamespace: string | undefined) => Promise<T>,
  maxConnections = 8,
): Promise<T> {
  // Unlike serve, these commands are typed by people, who expect the cluster that kubectl would use.
  const usual = join(homedir(), ".kube", "config");
  const credentials = await loadCredentials(kubeconfig || (existsSync(usual) ? usual : undefined), surroundings());
  const transport = new Transport(credentials, maxConnections);
  return work(new Client(transport, name), credentials.namespace || undefined).finally(() => transport.close());
}
