import { childPath } from "../../../runtime/base/field-path.ts";
import { isJsonObject, type JsonObject } from "../../../runtime/base/json.ts";
import { defineKind, type Kind } from "../../../runtime/kube/kind.ts";
import { isObjectName } from "../../../runtime/kube/names.ts";
import { Crd } from "../../../runtime/kube/system-kinds.ts";
import { flag, InvalidCrd, listOf, map, oneOf, readSchema, text } from "./crd-schema.ts";

/** Whether a manifest is a CRD, in any version of that API. */
export function isCrd({ apiVersion, kind }: JsonObject): boolean {
  return kind === Crd.kind && typeof apiVersion === "string" && apiVersion.startsWith(`${Crd.group}/`);
}

/** A kind for each version that a CRD serves, the stored one first. Throws `InvalidCrd`. */
export function kindsIn(crd: JsonObject): [Kind, ...Kind[]] {
  if (crd["apiVersion"] !== Crd.apiVersion) {
    throw new InvalidCrd("apiVersion", `must be ${Crd.apiVersion}: Kubernetes has served no other since 1.22`);
  }
  const spec = map(crd["spec"], "spec");
  const names = map(spec["names"], "spec.names");
  const common = {
    group: name(spec["group"], "spec.group", isObjectName),
    kind: name(names["kind"], "spec.names.kind", (kind) => isLabel(kind.replace(/[A-Z]/g, "a"))),
    plural: name(names["plural"], "spec.names.plural", isLabel),
    scope: oneOf("Namespaced", "Cluster")(spec["scope"], "spec.scope"),
  };
  const kinds: Kind[] = [];
  for (const [index, version] of listOf(map)(spec["versions"], "spec.versions").entries()) {
    const at = childPath("spec.versions", index);
    if (!flag(version["served"] ?? false, `${at}.served`)) continue;
    const { schema, subresources } = version;
    const kind = defineKind({
      ...common,
      version: name(version["name"], `${at}.name`, isLabel),
      hasStatus: isJsonObject(subresources) && isJsonObject(subresources["status"]),
      openAPIV3Schema: readSchema(map(schema, `${at}.schema`)["openAPIV3Schema"], `${at}.schema.openAPIV3Schema`),
    });
    if (version["storage"] === true) kinds.unshift(kind);
    else kinds.push(kind);
  }
  const [first, ...others] = kinds;
  if (!first) throw new InvalidCrd("spec.versions", "has no version that is served");
  return [first, ...others];
}

function name(value: unknown, field: string, isValid: (name: string) => boolean): string {
  const given = text(value, field);
  if (!isValid(given)) throw new InvalidCrd(field, "is not a name that Kubernetes allows here");
  return given;
}

function isLabel(given: string): boolean {
  return /^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$/.test(given);
}
