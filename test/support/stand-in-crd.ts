interface StandIn {
  group: string;
  kind: string;
  plural?: string;
  scope?: "Namespaced" | "Cluster";
  /** The first is the stored one. */
  versions?: string[];
  subresources?: object;
}

/** A CRD as another project might install it, with any content allowed: the API server checks only the metadata. */
export function standInCrd({
  group,
  kind,
  plural = `${kind.toLowerCase()}s`,
  scope = "Namespaced",
  versions = ["v1"],
  subresources,
}: StandIn) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, subresources, schema })),
    },
  };
}
