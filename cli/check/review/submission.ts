import { convert } from "../../../runtime/admission/conversion.ts";
import type { Finding } from "../../../runtime/admission/finding.ts";
import { isJsonObject } from "../../../runtime/base/json.ts";
import { tolerate } from "../../../runtime/client/api-error.ts";
import { isDefined } from "../../../runtime/kube/crd.ts";
import { ownSchemaOf, type Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import { decodeObject, type ObjectFault } from "../../../runtime/simulator/object-validation.ts";
import { appliedOver, withServerFields } from "../../../runtime/simulator/stored-form.ts";
import type { Manifest } from "../files/manifests.ts";
import { textAt } from "../files/source.ts";
import { helmActionsIn } from "../files/unrendered.ts";
import type { Subject } from "../report.ts";
import type { KnownKind } from "./catalog.ts";
import type { ExistingObjects } from "./existing-objects.ts";

/** A manifest as the API server would receive it. */
export interface Submission extends KnownKind {
  manifest: Manifest;
  order: number;
  subject: Subject;
  /** Its namespace and name, or a stand-in for a name that it does not have yet. */
  key: string;
  /** In the manifest's own version. Nothing when the request would end before admission. */
  object: KubeObject | undefined;
  /** What it would update, in the version that rules see. */
  stored: KubeObject | undefined;
  /** What is wrong with it whatever the other objects are. */
  findings: Finding[];
  /** The fields that are null, and may not be. */
  nulls: string[];
}

export function findingOf({ cause, isOverlooked, ...fault }: ObjectFault, { handlers }: KnownKind): Finding {
  const isAdmitted = isOverlooked && handlers.every(({ plan }) => plan.rules.create.length === 0);
  return { rule: `schema/${cause}`, severity: isAdmitted ? "warn" : "deny", ...fault };
}

export function inVersion(kind: Kind, object: KubeObject, apiVersion: string): KubeObject {
  return isDefined(kind) ? convert(kind, object, apiVersion) : object;
}

export function subjectOf(
  { value: { kind, metadata } }: Manifest,
  scope?: Kind["scope"],
  defaultNamespace?: string,
): Subject {
  const text = (field: string): string | undefined => {
    const value = isJsonObject(metadata) ? metadata[field] : undefined;
    return typeof value === "string" && value !== "" ? value : undefined;
  };
  const namespace = scope === "Cluster" ? undefined : (text("namespace") ?? defaultNamespace);
  return { kind: typeof kind === "string" ? kind : "", name: text("name") ?? text("generateName"), namespace };
}

/** The manifest as a create. */
export function submit(known: KnownKind, manifest: Manifest, order: number, defaultNamespace: string): Submission {
  const subject = subjectOf(manifest, known.kind.scope, defaultNamespace);
  const { object, faults, isReadable, nulls } = decodeObject(known.kind, manifest.value);
  // An object that cannot be read keeps its name, so that a lookup can say why it is missing.
  const written = { name: textAt(manifest.value, "metadata.name") };
  const { name, generateName = "" }: { name: string; generateName?: string } = isReadable ? object.metadata : written;
  const generated = generateName.slice(0, 58) + order.toString(36).padStart(5, "0");
  return {
    ...known,
    manifest,
    order,
    subject,
    key: keyOf({ namespace: subject.namespace, name: name || generated }),
    object: isReadable ? withServerMetadata(object, subject, undefined) : undefined,
    stored: undefined,
    nulls: ownSchemaOf(known.kind) ? nulls : [],
    findings: [
      ...(known.isChecked ? helmActionsIn(manifest.value) : []),
      ...faults.map((fault) => findingOf(fault, known)),
    ],
  };
}

/** Turns the submission into an update, if the cluster has the object. */
export async function asUpdateIfStored(submission: Submission, existing: ExistingObjects): Promise<Submission> {
  const { kind, object, manifest, subject, isChecked } = submission;
  if (!object?.metadata.name) return submission;
  const reading = existing.updated(kind, object.metadata);
  // If the account may not read an object that rules only look up, such as a Secret, they see the files' copy.
  const found = await (isChecked ? reading : reading.catch(tolerate("Forbidden")));
  if (!found) return submission;
  const stored = decodeObject(kind, found).object;
  // An object that rules only look up often has other writers, as a Namespace's labels do, so its stored fields stay.
  const unrecorded = isChecked ? "replace" : "keep";
  const applied = decodeObject(
    kind,
    appliedOver(inVersion(kind, stored, object.apiVersion), manifest.value, unrecorded),
  );
  return { ...submission, stored, object: withServerMetadata(applied.object, subject, stored) };
}

function withServerMetadata(decoded: KubeObject, { namespace }: Subject, stored: KubeObject | undefined): KubeObject {
  const object = withServerFields(decoded, stored);
  if (namespace) object.metadata.namespace = namespace;
  else delete object.metadata.namespace;
  return object;
}
