import { remembered } from "../../../runtime/base/remembered.ts";
import { Unanswerable } from "../../../runtime/admission/finding.ts";
import type { Authorizer } from "../../../runtime/admission/requester.ts";
import { deepFreeze } from "../../../runtime/base/json.ts";
import { Store } from "../../../runtime/cache/store.ts";
import { isAllowed } from "../../../runtime/client/access-review.ts";
import { hasReason, tolerate } from "../../../runtime/client/api-error.ts";
import type { Client } from "../../../runtime/client/client.ts";
import { liveReader } from "../../../runtime/client/live-reader.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { sameKind, type Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject, type ObjectRef } from "../../../runtime/kube/object.ts";
import { asStored } from "../../../runtime/simulator/stored-form.ts";

/** What exists before the files are applied. */
export interface ExistingObjects {
  /** Whether an object that is neither here nor in the files is known not to exist. */
  readonly isComplete: boolean;
  /** The time that waivers are judged at. By default, the present. */
  readonly now?: Date | undefined;
  get(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined>;
  /** A store that holds at least the objects of that namespace. With no namespace, it holds the whole kind. */
  store(kind: Kind, namespace: string | undefined): Promise<Store<KubeObject>>;
  /** Asks the cluster's RBAC about a user. */
  authorize: Authorizer;
  /** The object that a manifest would update, with nothing trimmed from it. */
  updated(kind: Kind, ref: ObjectRef): Promise<KubeObject | undefined>;
}

export function storeOf(objects: Iterable<KubeObject>): Store<KubeObject> {
  const store = new Store();
  for (const object of objects) store.put(object.metadata, object);
  return store;
}

export function kindId({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): string {
  return `${apiVersion} ${kind}`;
}

/** What exists when there is no cluster to ask. With `isComplete`, that is a new cluster that runs the operator. */
export function noCluster(isComplete: boolean, operatorNamespace: string): ExistingObjects {
  const names = [
    "default",
    ...(isComplete ? ["kube-system", "kube-public", "kube-node-lease", operatorNamespace] : []),
  ];
  const { apiVersion, kind } = kinds.Namespace;
  const namespaces = storeOf(names.map((name) => asStored({ apiVersion, kind, metadata: { name } })));
  const nothing = new Store();
  const store = (wanted: Kind): Store<KubeObject> => (sameKind(wanted, kinds.Namespace) ? namespaces : nothing);
  return {
    isComplete,
    get: (wanted, ref) => Promise.resolve(store(wanted).get(ref)),
    store: (wanted) => Promise.resolve(store(wanted)),
    authorize: () => Promise.reject(new Unanswerable("it asks RBAC, which needs --cluster")),
    updated: () => Promise.resolve(undefined),
  };
}

/** A live cluster. Each object and each list is read once. */
export function liveCluster(client: Client): ExistingObjects {
  const live = liveReader(client);
  const objects = new Map<string, Promise<KubeObject | undefined>>();
  const stores = new Map<string, Promise<Store<KubeObject>>>();
  // A copy such as `{ ...kinds.Secret, trim }` reads other forms of the same objects, so each trim gets a number.
  const trims = new Map<unknown, number>();
  // oxlint-disable-next-line typescript/unbound-method -- The function is only a key.
  const formId = (kind: Kind): string => `${kindId(kind)} ${remembered(trims, kind.trim, () => trims.size)}`;
  return {
    isComplete: true,
    get: (kind, ref) =>
      remembered(objects, `${formId(kind)} ${keyOf(ref)}`, () => live.get(kind, ref).then(deepFreeze, lookupFailed)),
    store: (kind, namespace) =>
      remembered(stores, `${formId(kind)} ${namespace ?? ""}`, async () => {
        return storeOf((await live.list(kind, { namespace }).catch(lookupFailed)) ?? []);
      }),
    authorize: async (user, access) => (await isAllowed(client, user, access).catch(lookupFailed)) ?? false,
    updated: (kind, ref) => client.get(kind, ref).catch(noneIfNotInstalled),
  };
}

const noneIfNotInstalled = tolerate("KindNotInstalled");

// An account for CI often may not read Secrets. That leaves one rule unchecked, and the others still run.
function lookupFailed(error: unknown): undefined {
  if (hasReason(error, "Forbidden")) throw new Unanswerable(error.message, { cause: error });
  return noneIfNotInstalled(error);
}
