import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import type { Kind } from "../../index.ts";

export type Schema = NonNullable<Kind["definition"]>["schema"];

export const anything: Schema = {};
const text: Schema = { type: "string" };
const map: Schema = { type: "object", additionalProperties: anything };

export function objectWith(properties: Record<string, Schema>): Schema {
  return { type: "object", properties };
}

function each(names: string, schema: Schema): Record<string, Schema> {
  return Object.fromEntries(names.split(" ").map((name) => [name, schema]));
}

const metadata = objectWith({
  ...each("name generateName namespace uid resourceVersion generation finalizers selfLink", anything),
  ...each("creationTimestamp deletionTimestamp deletionGracePeriodSeconds labels annotations", anything),
  ownerReferences: { items: objectWith(each("apiVersion kind name uid controller blockOwnerDeletion", anything)) },
});

function kindWith(spec: Record<string, Schema>, status: Record<string, Schema>): Schema {
  return objectWith({ apiVersion: text, kind: text, metadata, spec: objectWith(spec), status: objectWith(status) });
}

/** One rule judges both kinds, so it may name a field of either. */
function fieldsOfBoth(part: "spec" | "status"): Record<string, Schema> {
  const [first, second] = [Configuration, CloudResource].map(({ definition }) => definition?.schema.properties?.[part]);
  return { ...first?.properties, ...second?.properties };
}

const object = kindWith(fieldsOfBoth("spec"), fieldsOfBoth("status"));

/** The variables that hold Kubernetes objects. */
export const objects = {
  object,
  oldObject: object,
  namespaceObject: kindWith({ finalizers: anything }, each("phase conditions", anything)),
};

export const terraformFields: Record<string, Schema> = {
  module: text,
  source: objectWith(each("host path subdirectory ref", text)),
  variables: map,
  provider: anything,
};

export const request = objectWith({
  operation: text,
  userInfo: objectWith({ username: text, uid: text, groups: { type: "array" }, extra: map }),
});

export const change = objectWith({ ...each("address type name action", text), ...each("before after", anything) });
export const plan = objectWith({ changes: { type: "array", items: change }, monthlyCost: anything });
