import fc from "fast-check";
import { defineKind, schema } from "kube-gatehouse";
import type { OpenApiSchema } from "../../../runtime/kube/schema.ts";

// A kind that uses every schema keyword, and objects on both sides of each.

const { array, boolean, integer, intOrString, map, number, object, optional, raw, string } = schema;

/** Texts that have each format, or nearly. The generator also edits them. */
const formatSeeds: Record<string, string[]> = {
  bsonobjectid: ["507f1f77bcf86cd799439011"],
  byte: ["aGk=", "aGV5", "aA==", ""],
  cidr: ["10.0.0.0/8", "10.0.0.1/32", "010.0.0.0/08", "2001:db8::/128", "::ffff:1.2.3.4/96"],
  creditcard: ["4111 1111 1111 1111", "378282246310005", "5555-5555-5555-4444", "30569309025904", "3530111333300000"],
  date: ["2024-02-29", "2023-02-28", "0000-01-01", "1999-12-31"],
  "date-time": ["2024-02-29T23:59:59Z", "2024-01-01t00:00:00.123+01:00", "2024-01-01T10:20:30-23:59"],
  duration: ["1h30m", "0", "-1.5s", "3 days", "2w", "10 µs", "P1D", "9223372036854775807ns"],
  email: ["a.b@example.com", "A B <a@b>", '"a b"@c.d', "a@b (c)", "é@[10.0.0.1]"],
  hexcolor: ["#fff", "A0B1C2"],
  hostname: ["a", "a-b", "my-host", "www.example.com", "a.b-c.de", "é.fr", "1.2.3.4", `${"a".repeat(63)}.io`],
  ipv4: ["10.0.0.1", "255.255.255.255", "01.2.3.004", "::ffff:1.2.3.4"],
  ipv6: ["::", "2001:db8::1", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4", "fe80::1%a", "0001::"],
  isbn: ["0-306-40615-2", "978-0-306-40615-7"],
  isbn10: ["080442957X", "0 306 40615 2"],
  isbn13: ["9780306406157"],

  mac: ["00:1a:2B:3c:4d:5e", "00-11-22-33-44-55-66-77", "0011.2233.4455", "001122334455"],
  password: ["anything"],
  rgbcolor: ["rgb(0,25,255)", "rgb( 1 , 2 , 3 )"],
  ssn: ["123-45-6789", "123 45 6789", "123456789"],
  unheardof: ["anything"],
  uri: ["https://u:p@example.com:80/a%20b?c#d", "/path", "mailto:a@b", "http://[::1]:8/", "a/b", "*", "s3://b"],
  uuid: ["123e4567-e89b-12d3-a456-426614174000", "123E4567E89B12D3A456426614174000"],
  uuid3: ["a3bb189e-8bf9-3888-9912-ace4e6543002"],
  uuid4: ["9b2f0c1e-5d4a-4c3b-8a19-0f1e2d3c4b5a"],
  uuid5: ["74738ff5-5367-5958-9aee-98fffdcd1876"],
};

const port = object({ name: string(), protocol: string({ default: "TCP" }), number: optional(integer()) });
const keywordFields = {
  text: string(),
  short: string({ minLength: 2, maxLength: 3 }),
  posix: string({ pattern: "^[[:alpha:]]+\\z" }),
  unanchored: string({ pattern: "\\pL\\d" }),
  choice: schema.enum(["a", "ab"]),
  nullableChoice: schema.enum(["a"], { nullable: true }),
  nullable: string({ nullable: true, minLength: 1 }),
  nullableDefault: string({ nullable: true, default: "a" }),
  flag: boolean(),
  count: integer({ minimum: 0, maximum: 3 }),
  level: integer({ enum: [1, 2] }),
  small: integer({ format: "int32" }),
  large: integer({ format: "int64" }),
  ratio: number({ minimum: 0.5, maximum: 2.5 }),
  negative: number({ maximum: -0.5 }),
  single: number({ format: "float" }),
  double: number({ format: "double" }),
  size: intOrString({ pattern: "^a", minimum: 1 }),
  few: array(string(), { minItems: 1, maxItems: 2 }),
  filled: array(integer({ default: 1 })),
  holes: array(integer({ nullable: true })),
  set: array(intOrString(), { "x-kubernetes-list-type": "set" }),
  pairs: array(object({ a: optional(boolean()), b: optional(boolean()) }, { "x-kubernetes-map-type": "atomic" }), {
    "x-kubernetes-list-type": "set",
  }),
  ports: array(port, { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name", "protocol"] }),
  labels: map(string({ maxLength: 1 })),
  counts: map(integer({ default: 7 })),
  bags: map(raw()),
  bag: raw(),
  empty: object({}),
  open: object({ inner: optional(object({ a: string() })) }, { "x-kubernetes-preserve-unknown-fields": true }),
  nested: object({ needed: string(), given: string({ default: "a" }), deep: optional(object({ a: boolean() })) }),
};
const formatFields = Object.fromEntries(Object.keys(formatSeeds).map((format) => [format, string({ format })]));
const allOptional = (fields: object) => Object.fromEntries(Object.entries(fields).map(([k, v]) => [k, optional(v)]));

export const Sample = defineKind({
  group: "schema.example",
  version: "v1",
  kind: "Sample",
  plural: "samples",
  scope: "Namespaced",
  fields: {
    spec: object(allOptional({ ...keywordFields, ...formatFields })),
    status: optional(object({ phase: string(), count: optional(integer()) })),
  },
});

const texts = fc.constantFrom("", "a", "ab", "a1", "é1", "abcd", "😀😀", "😀😀😀😀", "ab\n", "TCP");
const wholes = fc.constantFrom<unknown>(0, 1, 2, 3, 4, -1, 2 ** 31 - 1, 2 ** 31, -(2 ** 31) - 1, 2n ** 63n - 1n);
const fractions = fc.constantFrom(0.4, 0.5, 1.5, 2.5, 2.6, -0.4, 1e19, 3.4e38, 3.5e38);
const anything = fc.oneof(
  texts,
  wholes,
  fractions,
  fc.constantFrom<unknown>(null, null, true, [], ["a"], {}, { a: null }),
);
const mostly = <T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<unknown>) =>
  fc.oneof({ arbitrary: usual, weight: 7 }, { arbitrary: rare, weight: 1 });

/** One of the texts, with up to two characters inserted, replaced or removed. */
function edited(seeds: readonly string[], alphabet = '0159afgzAXT-._:/@%+=, ()<"é\n') {
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", "", "", ...alphabet.split("")));
  return fc.tuple(fc.constantFrom(...seeds), fc.array(edit, { maxLength: 2 })).map(([seed, edits]) =>
    edits.reduce((text, [at, removed, added]) => {
      const index = at % (text.length + 1);
      return text.slice(0, index) + added + text.slice(index + removed);
    }, seed),
  );
}

function valuesFor(described: OpenApiSchema): fc.Arbitrary<unknown> {
  const { type, format = "", items, properties = {}, additionalProperties } = described;
  const shaped = (): fc.Arbitrary<unknown> => {
    if (type === "string") return formatSeeds[format] ? edited(formatSeeds[format]) : texts;
    if (type === "boolean") return fc.boolean();
    if (type === "integer") return wholes;
    if (type === "number") return fc.oneof(wholes, fractions);
    if (items) return fc.array(valuesFor(items), { maxLength: 3 });
    if (additionalProperties) return fc.dictionary(texts, valuesFor(additionalProperties), { maxKeys: 2 });
    if (type !== "object") return fc.oneof(texts, wholes);
    const fields = Object.entries(properties).map(([name, field]) => [name, mostly(valuesFor(field), absent)]);
    return fc.record({ ...Object.fromEntries(fields), stray: mostly(absent, anything) });
  };
  return mostly(shaped(), anything);
}

const absent = fc.constant(undefined);
const names = edited(["a", "a.b-c", "ab-", "a".repeat(63), "a".repeat(253), ""], "aA1-._/");
const keys = edited(["a", "example.com/A_b", "a".repeat(63), "orphan"], "aA1-._/ ");
const part = (...usual: unknown[]) =>
  mostly(fc.constantFrom(...usual), fc.constantFrom<unknown>("", undefined, null, 1));
const owner = fc.record({
  apiVersion: part("v1", "apps/v1", "v1", "a/b/c", "apps/"),
  kind: part("Pod", "Pod", "Event"),
  name: part("a", "b"),
  uid: part("1", "2"),
  controller: part(true, false),
});
const metadata = fc.oneof(
  fc.record({ name: mostly(names, anything) }),
  fc.record({ name: fc.constantFrom(undefined, "a"), generateName: names }),
  ...Object.entries({
    labels: fc.dictionary(keys, mostly(keys, anything), { maxKeys: 2 }),
    annotations: fc.dictionary(keys, mostly(texts, anything), { maxKeys: 2 }),
    finalizers: fc.array(mostly(fc.oneof(keys, fc.constantFrom("orphan", "foregroundDeletion")), anything), {
      maxLength: 3,
    }),
    ownerReferences: fc.array(owner, { maxLength: 2 }),
    creationTimestamp: fc.constantFrom(null, "2024-01-01T00:00:00Z", "yesterday"),
    stray: anything,
  }).map(([name, values]) => fc.record({ name: fc.constant("a"), [name]: mostly<unknown>(values, anything) })),
);

const { spec, status } = Sample.definition!.schema.properties as Record<"spec" | "status", OpenApiSchema>;
// Each has one part that may be wrong, so that one fault cannot hide a wrong verdict on another.
const oneField = Object.entries(spec.properties!).map(([name, field]) => fc.record({ [name]: valuesFor(field) }));

export const samples = fc
  .oneof(
    { arbitrary: fc.record({ spec: fc.oneof(...oneField) }), weight: 16 },
    { arbitrary: fc.record({ metadata }), weight: 4 },
    {
      arbitrary: fc.oneof(
        fc.record({ status: valuesFor(status) }),
        fc.record({ spec: anything }),
        fc.record({ stray: anything }),
      ),
      weight: 1,
    },
  )
  .map((parts) => ({ apiVersion: Sample.apiVersion, kind: Sample.kind, metadata: { name: "a" }, spec: {}, ...parts }));
