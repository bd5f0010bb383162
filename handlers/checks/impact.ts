import { Configuration } from "../../apis/configuration.ts";
import { giveWay, kinds, type Fault, type Reader } from "../../index.ts";
import { namespaceLabels, type Labels } from "../matching/selector.ts";
import { describeObjects, withLargeObjects } from "./in-use.ts";

const mostLargeObjects = 40;

/** Warns of the existing Configurations that a change would newly refuse. */
export async function impactOn(
  listed: readonly Configuration[],
  change: {
    field: string;
    readsNamespaces: boolean;
    newlyRefuses: (configuration: Configuration, namespace: Labels) => boolean;
  },
  cluster: Reader,
): Promise<Fault[]> {
  const { objects: configurations, leftOut } = await withLargeObjects(Configuration, listed, cluster, mostLargeObjects);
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
  const messages = [
    refused.length > 0 && `this would refuse ${describeObjects(refused)} at the next spec change or approval`,
    leftOut > 0 && `${leftOut} very large Configurations were not checked`,
  ];
  return messages.flatMap((message) => (message ? { field: change.field, message } : []));
}
