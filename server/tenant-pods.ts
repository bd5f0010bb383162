import { isIPv6 } from "node:net";
import { collectionPath, type Client, type Page } from "../runtime/client/client.ts";
import { kinds } from "../runtime/kube/builtin-kinds.ts";
import type { ObjectOf } from "../runtime/kube/kind.ts";
import { keyOf, type ObjectRef } from "../runtime/kube/object.ts";
import { SharedReads } from "../runtime/lookups/shared-reads.ts";
import type { CallerCheck } from "./callers.ts";

type Pod = ObjectOf<typeof kinds.Pod>;

/** A Pod that has not finished, and so still holds its addresses. */
interface Holder extends ObjectRef {
  addresses: string[];
  isTrusted: boolean;
}

/**
 * Refuses an address that only tenants' Pods hold. Managed clusters show a webhook no credentials, and call from their
 * own network, from a node's, or through agents in kube-system. Addresses are reused, so no answer is remembered.
 */
export function checkNotTenantPod(client: Client, trustedNamespaces: readonly string[]): CallerCheck {
  const shared = new SharedReads();
  const holdersIn = (pods: readonly Pod[]): Holder[] =>
    pods
      .filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed")
      .map(({ metadata: { name, namespace = "" }, spec, status }) => ({
        name,
        namespace,
        addresses: status?.podIPs?.map(({ ip }) => ip) ?? [],
        isTrusted: spec?.hostNetwork === true || trustedNamespaces.includes(namespace),
      }));

  async function list(query: Record<string, string>, namespace?: string): Promise<Holder[]> {
    const path = collectionPath(kinds.Pod, namespace);
    return holdersIn((await client.call<Page<Pod>>({ action: "list pods", path, query })).items);
  }

  async function everyHolder(): Promise<Holder[]> {
    const pages: Holder[][] = [];
    for await (const { items } of client.pages(kinds.Pod)) pages.push(holdersIn(items));
    return pages.flat();
  }

  async function holdersOf(address: string): Promise<Holder[]> {
    // Version 0 is answered from the API server's memory, where a live list may read every Pod from etcd.
    const found = await list({ fieldSelector: `status.podIP=${address}`, resourceVersion: "0" });
    if (found.length > 0) return found;
    // No selector finds a Pod by its second address, which it has in a dual-stack cluster.
    const [sample] = await list({ fieldSelector: "status.phase=Running,spec.hostNetwork=false", limit: "1" });
    const second = sample?.addresses[1];
    if (!second || isIPv6(second) !== isIPv6(address)) return [];
    const all = await shared.read("every Pod", shared.now(), everyHolder, { isList: true });
    return all.filter(({ addresses }) => addresses.includes(address));
  }

  async function refusalOf(address: string): Promise<string | undefined> {
    const holders = await holdersOf(address);
    if (holders.some(({ isTrusted }) => isTrusted)) return undefined;
    for (const { name, namespace } of holders) {
      // The API server's memory may still show a Pod that has ended.
      const [live] = await list({ fieldSelector: `metadata.name=${name}` }, namespace);
      if (live?.addresses.includes(address)) return `${address} is Pod ${keyOf(live)}, outside --trusted-namespaces`;
    }
    return undefined;
  }

  return ({ remoteAddress = "" }) => {
    const address = remoteAddress.replace(/^::ffff:/, "");
    // However many connections an address opens, one lookup at a time is made for it.
    return shared.read(address, shared.now(), () => refusalOf(address), { isList: true });
  };
}
