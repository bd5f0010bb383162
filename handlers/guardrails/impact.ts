import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import type { Guardrail } from "../../apis/guardrail.ts";
import { sizeExcess } from "../../apis/limits.ts";
import { giveWay, type Fault, type Kind, type Reader } from "../../index.ts";
import { describeObjects } from "../checks/in-use.ts";
import { provenOwner } from "../resolved/owner.ts";
import { Subject, WholeCloudResource, WholeConfiguration } from "../resolved/subject.ts";
import type { Runnable } from "../resolved/view.ts";
import type { PreparedGuardrail } from "./prepared.ts";

// The caches keep no variables, so each object that matches is read live. These bound the time and memory of that.
const readsAtOnce = 4;
const readLimits = { objects: 500, largeObjects: 8 };
const large = { values: 2000, characters: 50_000 };

/** For each rule of a Guardrail that is being applied, a fault that names the stored objects that break it. */
export async function impactOf(
  guardrail: PreparedGuardrail,
  mode: Guardrail["spec"]["mode"],
  cluster: Reader,
): Promise<Fault[]> {
  const lists = [CloudResource, Configuration].map((kind) => cluster.list(kind as Kind<Runnable>, { expect: "none" }));
  const matching: Runnable[] = [];
  for (const object of (await Promise.all(lists)).flat()) {
    if (matching.length > readLimits.objects) break;
    await giveWay(cluster);
    // A generated Configuration is judged through its CloudResource.
    if (await provenOwner(object, () => false, cluster)) continue;
    if (await guardrail.match.appliesTo(new Subject(object, cluster))) matching.push(object);
  }

  const breaking = guardrail.rules.map((): Runnable[] => []);
  /** What a rule says of the first object that breaks it, which shows an expression that fails. */
  const firstMessages: (string | undefined)[] = [];
  let [largeObjects, isComplete] = [0, true];
  for (let start = 0; start < matching.length; start += readsAtOnce) {
    if (start >= readLimits.objects || largeObjects >= readLimits.largeObjects) {
      isComplete = false;
      break;
    }
    for (const object of await Promise.all(
      matching.slice(start, start + readsAtOnce).map((one) => readUntrimmed(one, cluster)),
    )) {
      if (!object) continue;
      if (sizeExcess("", object, large)) largeObjects++;
      const subject = new Subject(object, cluster);
      for (const [index, rule] of guardrail.rules.entries()) {
        await giveWay(cluster);
        const fault = await guardrail.judge(rule, subject);
        if (fault) breaking[index]?.push(object);
        firstMessages[index] ??= fault?.message;
      }
    }
  }

  const verb = mode === "warn" ? "warn of" : "refuse";
  const faults = breaking.flatMap((objects, index) => {
    // kubectl shows a repeated warning once, so each names its rule.
    const subject = guardrail.rules[index]?.info.id;
    const message = `${subject} would ${verb} ${describeObjects(objects)} at the next spec change or approval: ${firstMessages[index]}`;
    return objects.length > 0 ? [{ field: `spec.rules[${index}]`, message }] : [];
  });
  return isComplete
    ? faults
    : [...faults, { field: "spec.match", message: "it matches too many objects to check them all here" }];
}

function readUntrimmed({ kind, metadata }: Runnable, cluster: Reader): Promise<Runnable | undefined> {
  return kind === CloudResource.kind
    ? cluster.get(WholeCloudResource, metadata)
    : cluster.get(WholeConfiguration, metadata);
}
