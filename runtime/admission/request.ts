import { sameJson } from "../base/json.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import { hasDeclaredTypes } from "../kube/schema.ts";
import type { AdmissionRequest } from "./rule.ts";

/** Everything but `metadata` and `status`: `spec` for most kinds, `data` for a ConfigMap. */
export function specOf(object: object): object {
  const { metadata: _metadata, status: _status, ...spec } = object as Record<string, unknown>;
  return spec;
}

/** Whether rules can rely on the object's types. `status` does not count: the API server discards it unchecked. */
export function isWellTyped(kind: Kind, object: KubeObject): boolean {
  const { definition, hasStatus } = kind;
  if (!definition) return true;
  return hasDeclaredTypes(
    definition.schema,
    hasStatus && "status" in object ? { ...object, status: undefined } : object,
  );
}

/** A request, less what depends on the handler that it is sent to. */
export type Write = Omit<AdmissionRequest, "specUnchanged">;

/** Fills in what was left out. With an old object it is an update, unless `given` says otherwise. */
export function writeOf(object: KubeObject, given: Partial<Omit<Write, "object">> = {}): Write {
  const { oldObject, user = { username: "", groups: [] }, dryRun = false, subresource } = given;
  const operation = given.operation ?? (oldObject ? "update" : "create");
  return { operation, object, oldObject, user, dryRun, ...(subresource && { subresource }) };
}

export function hasSameSpec(object: KubeObject, oldObject: KubeObject): boolean {
  return sameJson(specOf(object), specOf(oldObject));
}

/** The request as one handler's rules see it. */
export function requestFor(
  object: KubeObject,
  given?: Partial<Omit<Write, "object">>,
  sameSpec = hasSameSpec,
): AdmissionRequest {
  const write = writeOf(object, given);
  return Object.assign(write, { specUnchanged: write.oldObject !== undefined && sameSpec(object, write.oldObject) });
}
