import { defineKind, schema, type ObjectOf } from "../index.ts";
import { api } from "./keys.ts";
import { readyColumns, statusFields } from "./status.ts";

const { array, object, optional, string } = schema;

const entryFields = { name: string("The Revision's name."), revision: string("Its version.") };

/** The versions on offer of one cloud resource, derived from its Revisions. */
export const Plan = defineKind({
  ...api,
  kind: "Plan",
  plural: "plans",
  scope: "Cluster",
  categories: ["terraform"],
  description: "The versions on offer of one cloud resource. It is derived from the Revisions: edit those instead.",
  columns: [{ name: "Latest", jsonPath: ".status.latest.revision" }, ...readyColumns],
  fields: {
    spec: optional(
      object(
        { revisions: optional(array(object(entryFields), "One entry a version, oldest first.")) },
        "The versions.",
      ),
    ),
    status: optional(
      object(
        { ...statusFields, latest: optional(object(entryFields, "The highest version, prereleases included.")) },
        "What is on offer.",
      ),
    ),
  },
});
export type Plan = ObjectOf<typeof Plan>;
