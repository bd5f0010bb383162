import { sameJson } from "../index.ts";

// Terranetes adds and removes finalizers by writing the whole object back from Go structs, which leave out some fields
// when they are empty. A GitOps tool then puts those fields back. Neither write changes what the object means.

/** `true` marks a field that Go leaves out when it is empty. A nested table describes a map, or each item of a list. */
interface Omitted {
  readonly [field: string]: true | Omitted;
}

const inRunSpec: Omitted = {
  auth: { name: true, namespace: true },
  enableAutoApproval: true,
  enableDriftDetection: true,
  providerRef: { namespace: true },
  terraformVersion: true,
  tfVars: true,
  valueFrom: { name: true, optional: true },
  writeConnectionSecretToRef: { keys: true },
};

const inRevisionSpec: Omitted = {
  configuration: inRunSpec,
  dependencies: { context: { cloud: true } },
  inputs: { key: true },
  plan: { categories: true, changeLog: true },
};

/** Tells whether two objects have the same spec as Terranetes reads it. */
function sameSpec(omitted: Omitted): (a: { spec?: object }, b: { spec?: object }) => boolean {
  return (a, b) => same(a.spec, b.spec, omitted);
}

export const sameRunSpec = sameSpec(inRunSpec);
export const sameRevisionSpec = sameSpec(inRevisionSpec);

function same(a: unknown, b: unknown, omitted: true | Omitted | undefined): boolean {
  if (!omitted) return sameJson(a, b);
  // Go leaves out an empty list too. A map in these tables is a pointer there, so {} differs from an absent one.
  if (isEmpty(a) && isEmpty(b)) return true;
  if (omitted === true || !a || !b) return sameJson(a, b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => same(item, b[index], omitted));
  }
  const [left, right] = [a, b] as [Record<string, unknown>, Record<string, unknown>];
  return Object.keys({ ...left, ...right }).every((field) => same(left[field], right[field], omitted[field]));
}

function isEmpty(value: unknown): boolean {
  return !value || (Array.isArray(value) && value.length === 0);
}
