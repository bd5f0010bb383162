import { remembered } from "../../../runtime/base/remembered.ts";
import { isDenial, Unanswerable } from "../../../runtime/admission/finding.ts";
import { sameJson } from "../../../runtime/base/json.ts";
import { keyOf } from "../../../runtime/kube/object.ts";
import type { Manifests } from "../files/manifests.ts";
import { describe, type Reported } from "../report.ts";
import type { Prediction } from "./admission.ts";
import type { Catalog } from "./catalog.ts";
import { classify } from "./classify.ts";
import { kindId, type ExistingObjects } from "./existing-objects.ts";
import { settle } from "./settle.ts";
import type { Submission } from "./submission.ts";

/**
 * Adds the objects of `--given` to those that exist, as the mutations would leave them. No rule judges them. If one is
 * no valid object, the lookups that might have found it have no answer: leaving it out could let a forbidden thing pass.
 */
export async function withGiven(
  existing: ExistingObjects,
  given: Manifests,
  catalog: Catalog,
  defaultNamespace: string,
): Promise<ExistingObjects> {
  const { submissions, mistakes, overlay } = await classify(given.manifests, catalog, existing, defaultNamespace);
  const unreadable = given.faults.find(isDenial) ?? mistakes[0];
  if (unreadable)
    throw new Error([`cannot use the given ${withPlace(unreadable)}`, unreadable.fix].filter(Boolean).join(". "));
  const predictions = await settle(submissions, overlay, { only: "mutate", modeOf: () => "off" });

  // The reasons why objects cannot be used: by kind and key for a `get`, and by kind alone for a list.
  const unusable = new Map<string, string>();
  const firsts = new Map<string, Submission>();
  for (const [submission, prediction] of predictions) {
    const { kind, key, object, isChecked } = submission;
    const id = `${kindId(kind)} ${key}`;
    const first = remembered(firsts, id, () => submission);
    const isUsable = first === submission ? prediction.admitted : !isChecked || sameJson(object, first.object);
    if (isUsable) continue;
    unusable.set(id, whyUnusable(submission, prediction));
    if (isChecked) remembered(unusable, kindId(kind), () => whyUnusable(submission, prediction));
  }
  const requireUsable = (id: string): void => {
    const reason = unusable.get(id);
    if (reason) throw new Unanswerable(reason);
  };

  return {
    ...existing,
    async get(kind, ref) {
      requireUsable(`${kindId(kind)} ${keyOf(ref)}`);
      return overlay.layer(kind).files.get(ref) ?? existing.get(kind, ref);
    },
    async store(kind, namespace) {
      requireUsable(kindId(kind));
      return overlay.layer(kind).store(namespace);
    },
    // A Namespace keeps its given labels. A checked object is no update of its given copy, which would excuse its faults.
    async updated(kind, ref) {
      const isChecked = catalog.find({ apiVersion: kind.apiVersion, kind: kind.kind })?.isChecked;
      return (
        (isChecked ? undefined : overlay.layer(kind).entries.get(keyOf(ref))?.object) ?? existing.updated(kind, ref)
      );
    },
  };
}

function whyUnusable({ subject, manifest }: Submission, { findings }: Prediction): string {
  const fault = findings.find(({ rule }) => /^(?:schema|manifest)\//.test(rule)) ?? findings[0];
  const { field = "", message = "is not valid" } = fault ?? {};
  return `cannot use the given ${withPlace({ subject, field, message, location: manifest.locate(field) })}`;
}

function withPlace(fault: Pick<Reported, "subject" | "field" | "message" | "location">): string {
  return `${fault.location?.file}:${fault.location?.line}: ${describe(fault)}`;
}
