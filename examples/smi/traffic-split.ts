import { sameJson, schema, type Infer, type ObjectOf } from "kube-gatehouse";
import { Null, Tuple, Union } from "typebox";
import { defineLosslessKind, status, view, type Whole } from "./lossless.ts";
import { quantityPattern, wholeWeights } from "./weights.ts";

const { array, integer, intOrString, object, optional, string } = schema;

const backends = array(object({ service: string(), weight: integer() }));
const matches = optional(array(object({ apiGroup: optional(string()), kind: string(), name: string() })));
const quantity = intOrString({ pattern: quantityPattern.source, maxLength: 64 });

// The whole weight's digits, then how v1alpha1 spelled it, if differently. One value, so they are dropped together.
const digits = string({ pattern: "^-?[0-9]{1,19}$" });
const wholeBackend = object({
  service: optional(string()),
  weight: Union([Tuple([digits]), Tuple([digits, Union([quantity, Null()])])]),
});
type WholeBackend = Infer<typeof wholeBackend>;

const wholeSchema = object({
  spec: optional(object({ service: optional(string()), backends: optional(array(wholeBackend)), matches })),
  status,
});

const whole: Whole<typeof wholeSchema> = {
  schema: wholeSchema,
  identify: ({ service }) => service ?? "",
  // Beside a weight that was changed to 250, the spelling "1" no longer means 1000.
  settle({ spec, status }) {
    const all = spec?.backends ?? [];
    const isIntact = sameJson(
      wholeWeights(all.map(spelling)).map(String),
      all.map(({ weight }) => weight[0]),
    );
    const plain = all.map((backend) => liftBackend({ ...backend, weight: wholeWeight(backend) }));
    return { spec: isIntact ? spec : { ...spec, backends: plain }, status };
  },
};

// The library carries an integer that a double would round as a bigint, in a field typed as a number.
function wholeWeight({ weight: [digits] }: WholeBackend): number {
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : (BigInt(digits) as unknown as number);
}

function spelling(backend: WholeBackend): number | string | undefined {
  return backend.weight.length === 1 ? wholeWeight(backend) : (backend.weight[1] ?? undefined);
}

function liftBackend({ service, weight }: { service?: string; weight: number }): WholeBackend {
  return { service, weight: [String(weight)] };
}

function showBackend(backend: WholeBackend): { service: string; weight: number } {
  return { service: backend.service ?? "", weight: wholeWeight(backend) };
}

function liftQuantities(given: { service?: string; weight?: number | string }[]): WholeBackend[] {
  const weights = wholeWeights(given.map(({ weight }) => weight)).map(String);
  return given.map(({ service, weight = null }, at) => {
    const digits = weights[at] as string;
    if (typeof weight !== "string" && String(weight) === digits) return { service, weight: [digits] };
    return { service, weight: [digits, typeof weight === "bigint" ? String(weight) : weight] };
  });
}

const v1alpha1 = view(whole, {
  version: "v1alpha1",
  fields: {
    spec: optional(
      object({
        service: optional(string()),
        backends: optional(array(object({ service: optional(string()), weight: optional(quantity) }))),
      }),
    ),
    status,
  },
  lift: ({ spec, status }) => ({
    spec: spec && { ...spec, backends: spec.backends && liftQuantities(spec.backends) },
    status,
  }),
  show({ spec, status }) {
    const backends = spec?.backends?.map((backend) => ({ ...backend, weight: spelling(backend) }));
    return { spec: spec && { service: spec.service, backends }, status };
  },
});

const v1alpha2 = view(whole, {
  version: "v1alpha2",
  fields: { spec: optional(object({ service: optional(string()), backends: optional(backends) })), status },
  lift: ({ spec, status }) => ({ spec: spec && { ...spec, backends: spec.backends?.map(liftBackend) }, status }),
  show: ({ spec, status }) => ({
    spec: spec && { service: spec.service, backends: spec.backends?.map(showBackend) },
    status,
  }),
});

const v1alpha4 = view(whole, {
  version: "v1alpha4",
  fields: { spec: optional(object({ service: string(), backends, matches })), status },
  lift: ({ spec, status }) => ({ spec: spec && { ...spec, backends: spec.backends.map(liftBackend) }, status }),
  show: ({ spec, status }) => ({
    spec: spec && { ...spec, service: spec.service ?? "", backends: spec.backends?.map(showBackend) ?? [] },
    status,
  }),
});

export const TrafficSplit = defineLosslessKind({
  names: { group: "split.smi-spec.io", kind: "TrafficSplit", plural: "trafficsplits", shortNames: ["ts"] },
  whole,
  hub: v1alpha4,
  spokes: [v1alpha1, v1alpha2, { ...v1alpha4, version: "v1alpha3" }],
});
export type TrafficSplit = ObjectOf<typeof TrafficSplit>;
