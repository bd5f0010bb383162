import { defineHandler, kinds } from "kube-gatehouse";
import { guardedNamespaces } from "./levels.ts";

// An init container that always restarts runs beside the others, and does not keep a Job from finishing.
const container = { name: "guard-sidecar", image: "registry.example/guard-sidecar:1", restartPolicy: "Always" };

// The Pod Security rules see the Pod with its sidecar, so the sidecar meets the restricted level.
const windowsContext = { runAsNonRoot: true };
const linuxContext = {
  runAsNonRoot: true,
  runAsUser: 65532,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

export const sidecar = defineHandler(kinds.Pod, {
  name: "sidecar",
  namespaceSelector: guardedNamespaces,
  objectSelector: { matchLabels: { "guard.example/inject": "true" } },
  // A Pod with no sidecar is better than no Pod.
  failurePolicy: "Ignore",
  timeoutSeconds: 3,
  mutations: [
    {
      id: "pod/sidecar",
      description: "Adds the sidecar to a new Pod labelled guard.example/inject=true.",
      // The API server refuses a change to a stored Pod's containers.
      on: ["create"],
      sets: ["spec.initContainers"],
      mutate({ object: { spec } }) {
        if (!spec) return;
        const { initContainers = [], containers = [] } = spec;
        if ([...initContainers, ...containers].some(({ name }) => name === container.name)) return;
        const securityContext = structuredClone(spec.os?.name === "windows" ? windowsContext : linuxContext);
        spec.initContainers = [...initContainers, { ...container, securityContext }];
      },
    },
  ],
});
