import { CloudResource } from "../apis/cloud-resource.ts";
import { Configuration } from "../apis/configuration.ts";
import { api } from "../apis/keys.ts";
import { defineHandler, kinds, requesterCan, type Handler, type Kind, type KubeObject, type Reader } from "../index.ts";
import { describeObjects } from "./checks/in-use.ts";

const held = [Configuration, CloudResource] as readonly Kind[];
const shared = { group: api.group, skipNamespaces: ["kube-node-lease", "kube-public", "kube-system"], reads: held };

function listIn({ metadata }: KubeObject, kind: Kind, cluster: Reader): Promise<readonly KubeObject[]> {
  return cluster.list(kind, { namespace: metadata.name, expect: "none" });
}

export function namespaceHandler(protection: boolean): Handler {
  return defineHandler(kinds.Namespace, {
    ...shared,
    rules: [
      {
        id: "namespace/holds-resources",
        on: ["delete"],
        description:
          "It holds no Configuration or CloudResource, whose destroy jobs could not run in a Namespace that is going.",
        fix: "Delete them first, and wait until they are gone.",
        override: "Runs only with `--enable-namespace-protection`.",
        enabled: protection,
        async check({ object }, cluster) {
          const inside = (await Promise.all(held.map((kind) => listIn(object, kind, cluster)))).flat();
          return inside.length > 0
            ? { field: "metadata.name", message: `it holds ${describeObjects(inside)}` }
            : undefined;
        },
      },
    ],
  });
}

/** The garbage collector does not pass here, since giving a Namespace an owner needs no verb. */
export function namespaceAccessHandler(enabled: boolean): Handler {
  return defineHandler(kinds.Namespace, {
    ...shared,
    name: "access",
    rules: held.map((kind) => ({
      id: `namespace/may-destroy-${kind.plural}`,
      on: ["delete"],
      description: `If it holds ${kind.kind}s, whoever deletes it has the RBAC verb \`destroy\` on all of them.`,
      fix: `Ask someone who has the verb \`destroy\` on ${kind.plural} in it.`,
      override: "Runs only with `--enable-access-checks`.",
      enabled,
      asksRbac: true,
      async check(request, cluster) {
        const [inside, namespace] = [await listIn(request.object, kind, cluster), request.object.metadata.name];
        if (inside.length === 0 || (await requesterCan(request, { verb: "destroy", kind, namespace }))) return;
        return {
          field: "metadata.name",
          message: `${request.user.username} may not destroy ${describeObjects(inside)}`,
        };
      },
    })),
  });
}
