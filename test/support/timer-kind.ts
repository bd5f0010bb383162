import { defineKind, defineSpoke, schema, type KubeObject } from "kube-gatehouse";

export const timerNames = { group: "acme.example", kind: "Timer", plural: "timers", scope: "Namespaced" } as const;
export const timerV1Fields = { seconds: schema.integer() };
type Hub = KubeObject & { spec: { seconds: number } };

/** A kind in three versions, with v2 as its hub. */
export const Timer = defineKind({
  ...timerNames,
  version: "v2",
  fields: { spec: schema.object({ seconds: schema.integer() }) },
  spokes: [
    defineSpoke({
      version: "v1",
      fields: timerV1Fields,
      toHub: ({ metadata, seconds }) => ({ metadata, spec: { seconds } }),
      fromHub: ({ metadata, spec }: Hub) => ({ metadata, seconds: spec.seconds }),
    }),
    defineSpoke({
      version: "v3",
      fields: { after: schema.string() },
      toHub({ metadata, after }) {
        if (!/^\d+s$/.test(after)) throw new Error(`"${after}" is not a number of seconds`);
        return { metadata, spec: { seconds: parseInt(after) } };
      },
      fromHub: ({ metadata, spec }: Hub) => ({ metadata, after: `${spec.seconds}s` }),
    }),
  ],
});

export const timer = (version: string, fields: object, name = "tea"): any => ({
  apiVersion: `acme.example/${version}`,
  kind: "Timer",
  metadata: { namespace: "default", name },
  ...fields,
});

export const conversionReview = (version: string, objects: unknown) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "ConversionReview",
  request: { uid: "7", desiredAPIVersion: `acme.example/${version}`, objects },
});
