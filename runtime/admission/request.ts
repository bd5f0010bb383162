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
export function isWellTyped({ definition, hasStatus }: Kind, object: KubeObject): boolean {
  if (!definition) return true;
  return hasDeclaredTypes(
    definition.schema,
    hasStatus && "status" in object ? { ...object, status: undefined } : object,
  );
}

/** Fills in what can be derived: with an old object it is an update, unless told otherwise. */
export function requestFor(
  object: KubeObject,
  given: Partial<Omit<AdmissionRequest, "object" | "specUnchanged">> = {},
): AdmissionRequest {
  const { oldObject, user = { username: "", groups: [] }, dryRun = false } = given;
  const operation = given.operation ?? (oldObject ? "update" : "create");
  const specUnchanged = oldObject !== undefined && sameJson(specOf(object), specOf(oldObject));
  return { operation, object, oldObject, user, dryRun, specUnchanged };
}
