import { defineHandler, kinds, requesterCan } from "kube-gatehouse";
import { guardedNamespaces } from "./levels.ts";

const maxReplicas = 10;

export const overscale = defineHandler(kinds.Deployment, {
  name: "overscale",
  namespaceSelector: guardedNamespaces,
  rules: [
    {
      id: "deployment/overscale",
      description: `Only someone with the verb overscale on a Deployment raises it above ${maxReplicas} replicas.`,
      fix: `Ask for at most ${maxReplicas}, or for a Role with the verb overscale on deployments.apps.`,
      subresources: ["scale"],
      asksRbac: true,
      async check(request) {
        const replicas = request.object.spec?.replicas ?? 1;
        // Anyone may edit or shrink a Deployment that is already large.
        if (replicas <= Math.max(maxReplicas, request.oldObject?.spec?.replicas ?? 0)) return;
        const { namespace, name } = request.object.metadata;
        if (await requesterCan(request, { verb: "overscale", kind: kinds.Deployment, namespace, name })) return;
        const message = `${request.user.username} may not raise this Deployment to ${replicas} replicas`;
        return { field: "spec.replicas", message };
      },
    },
  ],
});
