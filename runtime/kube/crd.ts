import { resourceName, type DefinedKind, type Kind } from "./kind.ts";
import { operatorLabel } from "./object.ts";
import type { OpenApiSchema } from "./schema.ts";
import { Crd, type WebhookClientConfig } from "./system-kinds.ts";

export function isDefined(kind: Kind): kind is DefinedKind {
  return kind.definition !== undefined;
}

export function needsConversion(kind: Kind): boolean {
  return (kind.definition?.spokes.length ?? 0) > 0;
}

const commonFields: Record<string, OpenApiSchema> = {
  apiVersion: { type: "string", description: "The API group and version of this object." },
  kind: { type: "string", description: "The kind of this object." },
  metadata: { type: "object" },
};

/** The kind's CRD, labelled as the operator's. `converter` is used only by a kind with several versions. */
export function crdOf(kind: DefinedKind, operator: string, converter: WebhookClientConfig): Crd {
  const { schema, columns, categories, shortNames, spokes } = kind.definition;
  const age = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };
  const versions = [...spokes, { version: kind.version, schema }].map((served) => {
    const isHub = served.version === kind.version;
    const properties = { ...commonFields, ...served.schema.properties };
    return {
      name: served.version,
      served: true,
      storage: isHub,
      ...(kind.hasStatus && { subresources: { status: {} } }),
      additionalPrinterColumns: [...(isHub ? columns : []).map((column) => ({ type: "string", ...column })), age],
      schema: { openAPIV3Schema: { ...served.schema, properties } as object },
    };
  });
  return {
    apiVersion: Crd.apiVersion,
    kind: Crd.kind,
    metadata: { name: resourceName(kind), labels: { [operatorLabel]: operator } },
    spec: {
      group: kind.group,
      scope: kind.scope,
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        ...(categories.length > 0 && { categories: [...categories] }),
        ...(shortNames.length > 0 && { shortNames: [...shortNames] }),
      },
      versions,
      conversion: needsConversion(kind)
        ? { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: converter } }
        : { strategy: "None" },
    },
  };
}
