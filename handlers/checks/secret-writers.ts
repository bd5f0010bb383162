import {
  CloudResource,
  cloudResourcesInheritingSecret,
  cloudResourcesWritingSecret,
} from "../../apis/cloud-resource.ts";
import { Configuration, configurationsWritingSecret } from "../../apis/configuration.ts";
import { boundedName } from "../../apis/limits.ts";
import { planVersionKey, Revision, revisionsWritingSecret } from "../../apis/revision.ts";
import { approvesRun } from "../../apis/run.ts";
import type { Reader, Rule, UniqueKey } from "../../index.ts";
import { revisionOf } from "../cloud-resource-revision.ts";
import {
  claimedOwner,
  isByControllerUnlessRatcheted,
  provenOwner,
  type ControllerAccounts,
} from "../resolved/owner.ts";
import type { Runnable } from "../resolved/view.ts";
import { describeObjects, withLargeObjects } from "./in-use.ts";

/**
 * Two runs that write one Secret overwrite each other's outputs. A CloudResource and its Configuration count once.
 * Of two that are created at the same moment, neither can be approved, and a run that needs no approval claims its Secret.
 */
export function oneWriterRule(prefix: string, accounts: ControllerAccounts): Rule<Runnable> & UniqueKey<Runnable> {
  return {
    id: `${prefix}/one-secret-writer`,
    ratcheting: (request) => !approvesRun(request),
    field: "spec.writeConnectionSecretToRef",
    key({ metadata, spec }) {
      const name = spec?.enableAutoApproval && spec.writeConnectionSecretToRef?.name;
      return name ? `the writer of Secret ${metadata.namespace}/${boundedName(name)}` : undefined;
    },
    description: "No other Configuration or CloudResource in the namespace writes the same outputs Secret.",
    fix: "Give each its own spec.writeConnectionSecretToRef.name, so that neither loses its outputs.",
    async check(request, cluster) {
      const { object } = request;
      const { namespace = "" } = object.metadata;
      const own = object.spec?.writeConnectionSecretToRef;
      const isOrder = object.kind === CloudResource.kind;
      const revision = isOrder && !own ? await revisionOf(object.spec?.plan, cluster) : undefined;
      const secret = (own ?? revision?.spec.configuration.writeConnectionSecretToRef)?.name;
      if (!secret) return;
      const order = isOrder
        ? object
        : await provenOwner(object, () => isByControllerUnlessRatcheted(request, accounts), cluster);
      const isSelf = (other: Runnable): boolean =>
        [object, order].some((one) => one?.kind === other.kind && one.metadata.name === other.metadata.name) ||
        (order !== undefined && claimedOwner(other)?.name === order.metadata.name);
      const startsRun = approvesRun(request) || !!object.spec?.enableAutoApproval;
      const writers = await writersOf(namespace, boundedName(secret), !startsRun, cluster);
      const others = writers.filter((other) => !isSelf(other));
      if (others.length === 0) return;
      const named = revision ? `Secret ${secret}, which Revision ${revision.metadata.name} names,` : `Secret ${secret}`;
      return {
        field: "spec.writeConnectionSecretToRef",
        message: `${named} is also written by ${describeObjects(others)}`,
      };
    },
  };
}

async function writersOf(
  namespace: string,
  secret: string,
  trustsCache: boolean,
  cluster: Reader,
): Promise<Runnable[]> {
  const key = `${namespace}/${secret}`;
  const [configurations, naming, revisions] = await Promise.all([
    cluster.list(Configuration, { namespace, where: configurationsWritingSecret(key), expect: "none", trustsCache }),
    cluster.list(CloudResource, { namespace, where: cloudResourcesWritingSecret(key), expect: "none", trustsCache }),
    cluster.list(Revision, { where: revisionsWritingSecret(secret), expect: "none", trustsCache }),
  ]);
  if (configurations.length + naming.length + revisions.length === 0) return [];
  const versions = new Set(
    (await withLargeObjects(Revision, revisions, cluster)).objects.map(({ spec }) => spec && planVersionKey(spec.plan)),
  );
  const query = { namespace, where: cloudResourcesInheritingSecret(namespace), expect: "none", trustsCache } as const;
  const listed = versions.size > 0 ? await cluster.list(CloudResource, query) : [];
  const { objects: inheriting } = await withLargeObjects(CloudResource, listed, cluster);
  const orders = [...naming, ...inheriting.filter(({ spec }) => spec && versions.has(planVersionKey(spec.plan)))];
  const orderNames = new Set<string | undefined>(orders.map(({ metadata }) => metadata.name));
  return [...orders, ...configurations.filter((configuration) => !orderNames.has(claimedOwner(configuration)?.name))];
}
