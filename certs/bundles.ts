import { tolerate } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import type { Kind } from "../runtime/kube/kind.ts";
import type { KubeObject } from "../runtime/kube/object.ts";
import type { WebhookClientConfig } from "../runtime/kube/system-kinds.ts";

/** An object that tells the API server which CAs to trust: a webhook configuration, or a CRD with conversion. */
export interface BundleTarget<T extends KubeObject = KubeObject> {
  kind: Kind<T>;
  name: string;
  /** The object's entries that point at our server. Each has a `caBundle`. */
  clientConfigs(object: T): WebhookClientConfig[];
}

/** The CA bundles of all targets, as read at one moment. A target that does not exist is left out. */
export class Bundles {
  readonly #client: Client;
  readonly #found: { target: BundleTarget; object: KubeObject }[];

  static async read(client: Client, targets: readonly BundleTarget[]): Promise<Bundles> {
    const found = targets.map(async (target) => {
      const object = await client.get(target.kind, target);
      return object ? [{ target, object }] : [];
    });
    return new Bundles(client, (await Promise.all(found)).flat());
  }

  private constructor(client: Client, found: { target: BundleTarget; object: KubeObject }[]) {
    this.#client = client;
    this.#found = found;
  }

  get all(): string[] {
    return this.#clientConfigs.map(decode);
  }

  /** The names that the API server expects in our certificate. */
  get hosts(): string[] {
    return this.#clientConfigs.map(({ service, url = "" }) =>
      service ? `${service.name}.${service.namespace}.svc` : new URL(url).hostname.replace(/^\[|\]$/g, ""),
    );
  }

  get #clientConfigs(): WebhookClientConfig[] {
    return this.#found.flatMap(({ target, object }) => target.clientConfigs(object));
  }

  /**
   * Writes each bundle that `wanted` would change, and returns the names of those targets. A write fails quietly if its
   * target has changed since it was read, so a replica with outdated state cannot undo a newer bundle.
   */
  async write(wanted: (current: string) => string): Promise<string[]> {
    const written: string[] = [];
    for (const { target, object } of this.#found) {
      const stale = target.clientConfigs(object).filter((config) => wanted(decode(config)) !== decode(config));
      if (stale.length === 0) continue;
      for (const config of stale) config.caBundle = btoa(wanted(decode(config)));
      await this.#client.update(target.kind, object).catch(tolerate("Conflict", "NotFound"));
      written.push(`${target.kind.kind} ${target.name}`);
    }
    return written;
  }
}

function decode({ caBundle = "" }: WebhookClientConfig): string {
  return Buffer.from(caBundle, "base64").toString("latin1");
}
