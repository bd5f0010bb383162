import { CloudResource } from "../../apis/cloud-resource.ts";
import { api } from "../../apis/keys.ts";
import { approvesRun } from "../../apis/run.ts";
import type { AdmissionRequest, Kind, KubeObject, Reader } from "../../index.ts";

/** The user names of Terranetes's controller, from `--controller-accounts`. */
export type ControllerAccounts = ReadonlySet<string>;

export function parseControllerAccounts(flag: string, namespace: string): ControllerAccounts {
  const given = flag.split(",").flatMap((name) => name.trim() || []);
  return new Set(given.length > 0 ? given : [`system:serviceaccount:${namespace}:terranetes-controller`]);
}

/** Undefined when nobody is asking, as in an audit. */
export function isByController(request: AdmissionRequest, accounts: ControllerAccounts): boolean | undefined {
  try {
    return accounts.has(request.user.username);
  } catch {
    return undefined;
  }
}

/** A rule that looks at the requester is never ratcheted, and Terranetes must be able to remove its finalizers. */
export function isByControllerUnlessRatcheted(
  request: AdmissionRequest,
  accounts: ControllerAccounts,
): boolean | undefined {
  return request.specUnchanged && !approvesRun(request) ? undefined : isByController(request, accounts);
}

/** The CloudResource that a Configuration says it was made from. Anyone can write such a reference. */
export function claimedOwner({ kind, metadata }: KubeObject): { name: string; uid: string } | undefined {
  if (kind !== "Configuration") return undefined;
  return metadata.ownerReferences?.find(
    (owner) => owner.kind === CloudResource.kind && owner.apiVersion.startsWith(`${api.group}/`),
  );
}

/**
 * The CloudResource that a Configuration was really made from. Only Terranetes can vouch for that: either it is the
 * writer, or it has recorded the Configuration in the CloudResource's status.
 */
export async function provenOwner(
  configuration: KubeObject,
  isWriterController: () => boolean | undefined,
  cluster: Reader,
  kind: Kind<CloudResource> = CloudResource,
): Promise<CloudResource | undefined> {
  const owner = claimedOwner(configuration);
  const { namespace, name } = configuration.metadata;
  const order = owner && (await cluster.get(kind, { namespace, name: owner.name }));
  if (!order || order.metadata.uid !== owner.uid) return undefined;
  return order.status?.configurationName === name || isWriterController() ? order : undefined;
}
