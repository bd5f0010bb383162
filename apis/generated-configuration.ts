import type { CloudResource } from "./cloud-resource.ts";
import type { Configuration } from "./configuration.ts";
import { pathOf, withValues } from "./input-path.ts";
import { labels } from "./keys.ts";
import type { OfferedRevision } from "./revision.ts";
import type { Variables } from "./variables.ts";

/** A CloudResource that has a spec. */
export type Order = CloudResource & Required<Pick<CloudResource, "spec">>;

/** A Configuration before the API server has given it a name. */
export interface GeneratedConfiguration {
  metadata: Pick<Configuration["metadata"], "generateName" | "namespace" | "labels" | "annotations">;
  spec: NonNullable<Configuration["spec"]>;
}

/**
 * The Configuration that Terranetes makes from a CloudResource, before our mutations add the Policy defaults.
 * It shares values with both arguments, so it must not be edited.
 */
export function generatedConfiguration({ metadata, spec }: Order, revision: OfferedRevision): GeneratedConfiguration {
  const { configuration: template, inputs = [] } = revision.spec;
  const valueFrom = [...(template.valueFrom ?? []), ...(spec.valueFrom ?? [])];
  const inputDefaults = inputs.flatMap((input): [string, unknown][] =>
    input.key && input.default && Object.hasOwn(input.default, "value") ? [[input.key, input.default["value"]]] : [],
  );
  const settings = [...inputDefaults, ...byKey(spec.variables)];
  return {
    metadata: {
      generateName: `${metadata.name}-`,
      namespace: metadata.namespace,
      // It gets all of the CloudResource's annotations, and none of its labels.
      annotations: metadata.annotations,
      labels: {
        [labels.plan]: spec.plan.name,
        [labels.revision]: spec.plan.revision,
        [labels.revisionName]: revision.metadata.name,
        [labels.cloudResourceName]: metadata.name,
      },
    },
    spec: {
      module: template.module,
      auth: spec.auth ?? template.auth,
      providerRef: spec.providerRef?.name ? spec.providerRef : template.providerRef,
      writeConnectionSecretToRef: spec.writeConnectionSecretToRef ?? template.writeConnectionSecretToRef,
      enableAutoApproval: spec.enableAutoApproval,
      enableDriftDetection: spec.enableDriftDetection,
      terraformVersion: spec.terraformVersion,
      valueFrom: valueFrom.length > 0 ? valueFrom : undefined,
      variables:
        settings.length > 0
          ? withValues(
              template.variables ?? {},
              settings.map(([key, value]) => [pathOf(key), value]),
            )
          : template.variables,
    },
  };
}

// The API server stores keys in order. Sorting gives a file the same result: `tags` is set before `tags.team`.
function byKey(variables: Variables = {}): [string, unknown][] {
  return Object.entries(variables).sort(([a], [b]) => (a < b ? -1 : 1));
}
