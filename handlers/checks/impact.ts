import type { Configuration } from "../../apis/configuration.ts";
import { giveWay, kinds, type Fault, type Reader } from "../../index.ts";
import { namespaceLabels, type Labels } from "../matching/selector.ts";
import { describeObjects } from "./in-use.ts";

/** Warns of the existing Configurations that a change would newly refuse. */
export async function impactOn(
  configurations: readonly Configuration[],
  change: {
    field: string;
    readsNamespaces: boolean;
    newlyRefuses: (configuration: Configuration, namespace: Labels) => boolean;
  },
  cluster: Reader,
): Promise<Fault | undefined> {
  const namespaces = change.readsNamespaces && configurations.length > 0 ? await cluster.list(kinds.Namespace) : [];
  const labels = new Map<string | undefined, Labels>(
    namespaces.map(({ metadata }) => [metadata.name, metadata.labels]),
  );
  const refused: Configuration[] = [];
  for (const configuration of configurations) {
    await giveWay(cluster);
    const { namespace } = configuration.metadata;
    if (change.readsNamespaces && !labels.has(namespace))
      labels.set(namespace, await namespaceLabels(namespace, cluster));
    if (change.newlyRefuses(configuration, labels.get(namespace))) refused.push(configuration);
  }
  if (refused.length === 0) return undefined;
  return {
    field: change.field,
    message: `this would refuse ${describeObjects(refused)} at the next spec change or approval`,
  };
}
