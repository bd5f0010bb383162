import { defineHandler, kinds } from "kube-gatehouse";
import { guardedNamespaces } from "./levels.ts";

export const ingressHosts = defineHandler(kinds.Ingress, {
  namespaceSelector: guardedNamespaces,
  unique: [
    {
      id: "ingress/unique-host",
      description: "No two Ingresses share a host.",
      fix: "Use another host, or add your paths to the Ingress that has this one.",
      field: "spec.rules",
      key: ({ spec }) =>
        (spec?.rules ?? []).map(({ host }, at) =>
          host ? { key: `serving ${host}`, field: `spec.rules[${at}].host` } : undefined,
        ),
    },
  ],
});
