import { defineKind, schema, type ObjectOf } from "../index.ts";
import { api } from "./keys.ts";
import { specExcess } from "./limits.ts";
import { statusFields } from "./status.ts";

const { map, object, optional } = schema;

/** Shared values that Configurations read through `valueFrom`. */
export const Context = defineKind({
  ...api,
  kind: "Context",
  plural: "contexts",
  scope: "Cluster",
  maxCachedBytes: 2 * 2 ** 20,
  categories: ["terraform"],
  description: "Shared values that Configurations read through valueFrom.",
  fields: {
    spec: optional(
      object(
        { variables: map(schema.raw(), "The values by key, each an object with a description and a value.") },
        "The values.",
      ),
    ),
    status: optional(object(statusFields, "Nothing reconciles a Context, so this stays empty.")),
  },
  trim(context) {
    const pastLimit = specExcess(context);
    return pastLimit ? { ...context, pastLimit, spec: { variables: {} } } : context;
  },
});
export type Context = ObjectOf<typeof Context>;
