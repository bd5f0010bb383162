import { annotations } from "../apis/keys.ts";
import { givesApproval } from "../apis/run.ts";
import {
  defineHandler,
  requesterCan,
  type AdmissionRequest,
  type Fault,
  type Handler,
  type HandlerSpec,
  type Kind,
  type Rule,
} from "../index.ts";
import type { ControllerAccounts } from "./resolved/owner.ts";
import type { Runnable } from "./resolved/view.ts";

/** Kubernetes' garbage collector and namespace controller, with accounts of their own and without. */
const clusterControllers = [
  "system:serviceaccount:kube-system:generic-garbage-collector",
  "system:serviceaccount:kube-system:namespace-controller",
  "system:kube-controller-manager",
];

type AccessOptions = { enabled: boolean; accounts: ControllerAccounts } & Pick<
  HandlerSpec<Runnable>,
  "waive" | "reads"
>;

/** A part of a write that needs a verb. */
interface Action {
  field: string;
  what: string;
}

/** Asks RBAC who may approve and destroy. It is a handler of its own, so that deletes reach us only when it is on. */
export function accessHandler(
  kind: Kind<Runnable>,
  { enabled, accounts, ...shared }: AccessOptions,
): Handler<Runnable> {
  const needing = (
    verb: string,
    actionsOf: (request: AdmissionRequest<Runnable>) => Action[],
  ): Omit<Rule<Runnable>, "description"> => ({
    id: `${kind.kind.toLowerCase()}/may-${verb}`,
    fix: `Ask someone who has the verb \`${verb}\`, or ask for a Role that grants it.`,
    override: "Runs only with `--enable-access-checks`.",
    enabled,
    asksRbac: true,
    ratcheting: false,
    async check(request): Promise<Fault[]> {
      const actions = actionsOf(request);
      if (actions.length === 0) return [];
      const { username } = request.user;
      if (accounts.has(username) || clusterControllers.includes(username)) return [];
      const { namespace, name } = request.object.metadata;
      if (await requesterCan(request, { verb, kind, namespace, name })) return [];
      const rule = `{apiGroups: [${kind.group}], resources: [${kind.plural}], verbs: [${verb}]}`;
      const fix = `Ask someone who may, or ask for a Role in ${namespace} with the rule ${rule}.`;
      return actions.map(({ field, what }) => ({ field, message: `${username} may not ${what}`, fix }));
    },
  });
  return defineHandler(kind, {
    ...shared,
    name: "access",
    rules: [
      {
        ...needing("approve", approvals),
        description:
          "Whoever approves a run, or turns on `spec.enableAutoApproval`, has the RBAC verb `approve` on it.",
      },
      {
        ...needing("destroy", destructions),
        on: ["create", "update", "delete"],
        description: "Whoever deletes it, or adds an owner reference, has the RBAC verb `destroy` on it.",
      },
    ],
  });
}

function approvals({ object, oldObject }: AdmissionRequest<Runnable>): Action[] {
  const actions: Action[] = [];
  if (givesApproval({ object, oldObject })) {
    actions.push({ field: `metadata.annotations[${annotations.apply}]`, what: "approve a run" });
  }
  if (object.spec?.enableAutoApproval && !oldObject?.spec?.enableAutoApproval) {
    actions.push({ field: "spec.enableAutoApproval", what: "approve runs in advance" });
  }
  return actions;
}

function destructions({ operation, object, oldObject }: AdmissionRequest<Runnable>): Action[] {
  if (operation === "delete") return [{ field: "", what: "destroy its cloud resources" }];
  const identity = (owner: { apiVersion: string; kind: string; name: string; uid: string }): string =>
    [owner.apiVersion, owner.kind, owner.name, owner.uid].join(" ");
  const had = new Set(oldObject?.metadata.ownerReferences?.map(identity));
  const isAdding = object.metadata.ownerReferences?.some((owner) => !had.has(identity(owner)));
  return isAdding ? [{ field: "metadata.ownerReferences", what: "add an owner, whose deletion would destroy it" }] : [];
}
