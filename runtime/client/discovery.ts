import { defineKind, type Kind } from "../kube/kind.ts";
import { tolerate } from "./api-error.ts";
import type { Call } from "./transport.ts";

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

/** The kinds that the cluster serves in one version of one group. */
export async function servedKinds(client: { call<T>(call: Call): Promise<T> }, apiVersion: string): Promise<Kind[]> {
  // The text may come from a user's object, and becomes part of a path.
  if (!/^(?:[a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/.test(apiVersion)) return [];
  const [version = "", group = ""] = apiVersion.split("/").reverse();
  const call = { action: `discover ${apiVersion}`, path: `/${group ? "apis" : "api"}/${apiVersion}` };
  const { resources = [] } = (await client.call<ResourceList>(call).catch(tolerate("KindNotInstalled"))) ?? {};
  return resources
    .filter(({ name }) => !name.includes("/"))
    .map(({ name: plural, kind, namespaced }) => {
      const hasStatus = resources.some(({ name }) => name === `${plural}/status`);
      return defineKind({ group, version, kind, plural, scope: namespaced ? "Namespaced" : "Cluster", hasStatus });
    });
}
