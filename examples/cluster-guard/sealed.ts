import { defineHandler, kinds, subresourceOf } from "kube-gatehouse";
import { guardedNamespaces } from "./levels.ts";

const sealedLabel = "guard.example/sealed";

// An exec request carries the command and not the Pod, so no object selector can see the label: the rule looks it up.
export const sealed = defineHandler(subresourceOf(kinds.Pod, "exec"), {
  namespaceSelector: guardedNamespaces,
  // Only sealed Pods are cached, and any other is read live. So a seal holds from the moment that it is stored.
  reads: [{ kind: kinds.Pod, labels: { matchLabels: { [sealedLabel]: "true" } } }],
  rules: [
    {
      id: "pod/sealed",
      description: `Nobody runs a command in a Pod labelled ${sealedLabel}=true.`,
      fix: `Read its logs instead, or have its owner remove the label ${sealedLabel}.`,
      async check({ object: { metadata } }, cluster) {
        const pod = await cluster.get(kinds.Pod, metadata);
        if (pod?.metadata.labels?.[sealedLabel] !== "true") return;
        return { field: "", message: "the Pod is sealed" };
      },
    },
  ],
});
