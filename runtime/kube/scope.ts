import type { Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";
import type { LabelSelector } from "./selector.ts";

/** The part of a kind that is listed or watched. With nothing set, all of it. */
export interface Scope {
  namespace?: string | undefined;
  name?: string | undefined;
  labels?: LabelSelector | undefined;
}

/** A kind, or a part of one, to keep in a watched cache. */
export type Source<T extends KubeObject = KubeObject> = Kind<T> | ({ kind: Kind<T> } & Scope);

export function scoped<T extends KubeObject>(source: Source<T>): { kind: Kind<T> } & Scope {
  return "plural" in source ? { kind: source } : source;
}
