import { tolerate } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import type { Kind } from "../runtime/kube/kind.ts";
import type { KubeObject } from "../runtime/kube/object.ts";
import { hostOf, type WebhookClientConfig } from "../runtime/kube/system-kinds.ts";
import { fromBase64 } from "./x509.ts";

/** An object that tells the API server which CAs to trust: a webhook configuration, or a CRD with conversion. */
export interface BundleTarget<T extends KubeObject = KubeObject> {
  kind: Kind<T>;
  name: string;
  /** The object's entries that point at our server. Each has a `caBundle`. */
  clientConfigs(object: T): WebhookClientConfig[];
}

/** The CA bundles of all targets, as read at one moment. A target that does not exist is left out. */
export interface Bundles {
  all: string[];
  /** The names that the API server expects in our certificate. */
  hosts: string[];
  /**
   * Writes each bundle that `wanted` would change, and returns the names of those targets. A write fails quietly if its
   * target has changed since it was read, so a replica with outdated state cannot undo a newer bundle.
   */
  write(wanted: (current: string) => string): Promise<string[]>;
}

export async function readBundles(client: Client, targets: readonly BundleTarget[]): Promise<Bundles> {
  const reads = targets.map(async (target) => {
    const object = await client.get(target.kind, target);
    return object ? [{ target, object, configs: target.clientConfigs(object) }] : [];
  });
  const found = (await Promise.all(reads)).flat();
  return {
    all: found.flatMap(({ configs }) => configs.map(({ caBundle }) => fromBase64(caBundle))),
    hosts: found.flatMap(({ configs }) => configs.map(hostOf)),
    async write(wanted) {
      const written: string[] = [];
      for (const { target, object, configs } of found) {
        const stale = configs.filter(({ caBundle }) => wanted(fromBase64(caBundle)) !== fromBase64(caBundle));
        if (stale.length === 0) continue;
        for (const config of stale) config.caBundle = btoa(wanted(fromBase64(config.caBundle)));
        await client.update(target.kind, object).catch(tolerate("Conflict", "NotFound"));
        written.push(`${target.kind.kind} ${target.name}`);
      }
      return written;
    },
  };
}
