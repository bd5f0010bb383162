import { schema, type Infer, type ObjectOf } from "kube-gatehouse";
import { Literal, Union } from "typebox";
import { defineLosslessKind, port, status, view, type Whole } from "./lossless.ts";

const { array, object, optional, string } = schema;

const subjectFields = { kind: string(), name: string(), namespace: optional(string()) };
const ruleFields = { kind: string(), name: string(), matches: optional(array(string())) };
const subject = object(subjectFields);
const subjectWithPort = object({ ...subjectFields, port: optional(port) });
const rules = optional(array(object(ruleFields)));
const ruleWithStatus = object({ ...ruleFields, status });

// In v1alpha1 a port of 0 means none; in v1alpha2 it is a port.
const wholeSubject = object({ ...subjectFields, port: optional(Union([port, Literal("none")])) });
type Subject = Infer<typeof subjectWithPort>;
type WholeSubject = Infer<typeof wholeSubject>;

const wholeSchema = object({
  // A list of one, so that its port too is dropped when it is replaced by another subject.
  destination: array(wholeSubject, { minItems: 1, maxItems: 1 }),
  sources: optional(array(wholeSubject)),
  rules: optional(array(ruleWithStatus)),
  status,
});
type WholeTarget = Infer<typeof wholeSchema>;

const whole: Whole<typeof wholeSchema> = {
  schema: wholeSchema,
  identify: ({ kind, namespace, name }) => [kind, namespace, name],
};

function liftSpec({ destination, sources, rules }: ReturnType<typeof showSpec>): WholeTarget {
  return { destination: [destination], sources, rules };
}

function showSpec(
  { destination, sources, rules }: WholeTarget,
  showPort: (port: WholeSubject["port"]) => number | undefined,
): { destination: Subject; sources?: Subject[]; rules?: WholeTarget["rules"] } {
  const show = (subject: WholeSubject): Subject => ({ ...subject, port: showPort(subject.port) });
  return {
    destination: show(destination[0] as WholeSubject),
    sources: sources?.map(show),
    rules: rules?.map(({ status: _status, ...rule }) => rule),
  };
}

const v1alpha1 = view(whole, {
  version: "v1alpha1",
  fields: { destination: subjectWithPort, sources: array(subjectWithPort), specs: array(ruleWithStatus) },
  lift({ destination, sources, specs }) {
    const lift = (subject: Subject): WholeSubject => ({ ...subject, port: subject.port === 0 ? "none" : subject.port });
    return { destination: [lift(destination)], sources: sources.map(lift), rules: specs };
  },
  show(target) {
    const { destination, sources = [] } = showSpec(target, (port) => (port === "none" ? 0 : port || undefined));
    return { destination, sources, specs: target.rules ?? [] };
  },
});

const v1alpha2 = view(whole, {
  version: "v1alpha2",
  fields: { spec: object({ destination: subjectWithPort, sources: optional(array(subjectWithPort)), rules }), status },
  lift: ({ spec, status }) => ({ ...liftSpec(spec), status }),
  show: (target) => ({ spec: showSpec(target, (port) => (port === "none" ? undefined : port)), status: target.status }),
});

const v1alpha3 = view(whole, {
  version: "v1alpha3",
  fields: { spec: object({ destination: subject, sources: optional(array(subject)), rules }) },
  lift: ({ spec }) => liftSpec(spec),
  show: (target) => ({ spec: showSpec(target, () => undefined) }),
});

export const TrafficTarget = defineLosslessKind({
  names: { group: "access.smi-spec.io", kind: "TrafficTarget", plural: "traffictargets", shortNames: ["tt"] },
  whole,
  hub: v1alpha3,
  spokes: [v1alpha1, v1alpha2],
});
export type TrafficTarget = ObjectOf<typeof TrafficTarget>;
