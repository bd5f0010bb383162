import { CloudResource } from "../apis/cloud-resource.ts";
import { Configuration } from "../apis/configuration.ts";
import { api } from "../apis/keys.ts";
import { defineHandler, kinds, type Handler, type ObjectOf } from "../index.ts";
import { describeObjects } from "./checks/in-use.ts";

export function namespaceHandler(protection: boolean): Handler<ObjectOf<typeof kinds.Namespace>> {
  return defineHandler(kinds.Namespace, {
    group: api.group,
    skipNamespaces: ["kube-node-lease", "kube-public", "kube-system"],
    reads: [Configuration, CloudResource],
    rules: [
      {
        id: "namespace/holds-resources",
        on: ["delete"],
        description:
          "It holds no Configuration or CloudResource, whose destroy jobs could not run in a Namespace that is going.",
        fix: "Delete them first, and wait until they are gone.",
        override: "Runs only with `--enable-namespace-protection`.",
        enabled: protection,
        async check({ object: { metadata } }, cluster) {
          const inside = { namespace: metadata.name, expect: "none" } as const;
          const held = (
            await Promise.all([cluster.list(Configuration, inside), cluster.list(CloudResource, inside)])
          ).flat();
          return held.length > 0 ? { field: "metadata.name", message: `it holds ${describeObjects(held)}` } : undefined;
        },
      },
    ],
  });
}
