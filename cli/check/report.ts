import type { Finding } from "../../runtime/admission/finding.ts";
import type { KubeObject } from "../../runtime/kube/object.ts";
import type { Location } from "./files/source.ts";

/** Names an object, as far as its manifest does. */
export interface Subject {
  kind: string;
  name: string | undefined;
  namespace: string | undefined;
}

/** A finding, with the object and the place that it is about. */
export interface Reported extends Finding {
  subject?: Subject | undefined;
  location?: Location;
  /** In an audit: the cluster as it stands does not have it, and the files bring it. */
  isNew?: boolean;
  /** For an unchecked rule: the object that the files lack, in the words of its message. */
  lacks?: string | undefined;
  /** For an unbuilt chart or Kustomization: the command that checks it. */
  command?: string | undefined;
}

/** What the mutations do to one object. */
export interface Change {
  subject: Subject;
  location: Location;
  before: KubeObject;
  after: KubeObject;
}

/** The result of `check` or `audit`. */
export interface Report {
  findings: Reported[];
  /** Present when they were asked for. */
  changes?: Change[];
  /** Objects of the operator's kinds. */
  checked: number;
  /** Objects of other kinds. */
  skipped: number;
}

export function titleOf({ kind, name, namespace }: Subject): string {
  return name === undefined ? kind : `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** The object, the field and what is wrong there. */
export function describe({ subject, field, message }: Pick<Reported, "subject" | "field" | "message">): string {
  return [subject && titleOf(subject), field, message].filter(Boolean).join(": ");
}

/** For a fault that ends a command. */
export function errorAt({ location, fix, ...fault }: Omit<Reported, "rule" | "severity">): Error {
  const place = location ? `${location.file}:${location.line}:${location.column}: ` : "";
  return new Error(`${place}${describe(fault)}${fix ? `. ${fix}` : ""}`);
}
