import type { Configuration } from "../../apis/configuration.ts";
import { kinds, type Fault, type Reader } from "../../index.ts";
import { namespaceLabels, type Labels } from "../matching/selector.ts";
import { describeObjects } from "./in-use.ts";
import { inSlices } from "./time-slices.ts";

// The search only feeds a warning, so it must not threaten the review's deadline.
const budgetMs = 1000;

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
  const isComplete = await inSlices(configurations, budgetMs, async (configuration) => {
    const { namespace } = configuration.metadata;
    if (change.readsNamespaces && !labels.has(namespace))
      labels.set(namespace, await namespaceLabels(namespace, cluster));
    if (change.newlyRefuses(configuration, labels.get(namespace))) refused.push(configuration);
  });
  // How far the search got depends on the machine, so a partial answer gives no count: the text must not vary.
  const [first] = refused;
  const message = isComplete
    ? first && `this would refuse ${describeObjects(refused)} at the next spec change or approval`
    : first
      ? `this would refuse ${describeObjects([first])}, and maybe more: there was no time to check them all`
      : "there was no time to check every Configuration";
  return message ? { field: change.field, message } : undefined;
}
