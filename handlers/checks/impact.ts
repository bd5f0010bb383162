import { setImmediate as nextTurn } from "node:timers/promises";
import type { Configuration } from "../../apis/configuration.ts";
import { kinds, type Fault, type Reader } from "../../index.ts";
import { namespaceLabels, type Labels } from "../matching/selector.ts";
import { describeObjects } from "./in-use.ts";

// It only feeds a warning, so it must neither threaten this review's deadline nor hold up the others.
const budgetMs = 1000;
const sliceMs = 5;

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
  const began = performance.now();
  let [checked, lastPause] = [0, began];
  for (const configuration of configurations) {
    const { namespace } = configuration.metadata;
    if (change.readsNamespaces && !labels.has(namespace))
      labels.set(namespace, await namespaceLabels(namespace, cluster));
    if (change.newlyRefuses(configuration, labels.get(namespace))) refused.push(configuration);
    checked++;
    if (performance.now() - lastPause < sliceMs) continue;
    if (performance.now() - began > budgetMs) break;
    await nextTurn();
    lastPause = performance.now();
  }
  // How far the search got depends on the machine, so a partial answer gives no count: the text must not vary.
  const [first] = refused;
  const message =
    checked === configurations.length
      ? first && `this would refuse ${describeObjects(refused)} at the next spec change or approval`
      : first
        ? `this would refuse ${describeObjects([first])}, and maybe more: there was no time to check them all`
        : "there was no time to check every Configuration";
  return message ? { field: change.field, message } : undefined;
}
