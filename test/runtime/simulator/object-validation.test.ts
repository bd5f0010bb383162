import { describe, expect, test } from "vitest";
import { decodeObject, objectFaults, withStatusOf } from "../../../runtime/simulator/object-validation.ts";
import { hasFormat } from "../../../runtime/simulator/schema-formats.ts";
import { Sample } from "../../cli/check/schema-samples.ts";

// test/e2e/check-parity.test.ts compares the verdicts with a real API server. These pin the fields and the wording.

const sample = (parts: object) => ({
  apiVersion: Sample.apiVersion,
  kind: "Sample",
  metadata: { name: "a" },
  spec: {},
  ...parts,
});

function faultsOf(parts: object, stored?: object) {
  const { object, faults } = decodeObject(Sample, sample(parts));
  const old = stored && decodeObject(Sample, sample(stored)).object;
  const all = [...faults, ...objectFaults(Sample, withStatusOf(Sample, object, old), old)];
  return all.map(({ field, message }) => `${field}: ${message}`);
}

test.each<[object, string]>([
  [{ text: 1.1 }, "spec.text: must be a string, not a number"],
  [{ flag: "true" }, "spec.flag: must be true or false, not a string"],
  [{ large: 1e19 }, "spec.large: must be a whole number, within 64 bits"],
  [{ size: true }, "spec.size: must be a whole number or a string, not a boolean"],
  [{ few: ["a", null] }, "spec.few[1]: must be a string, not null"],
  [{ few: [] }, "spec.few: must have at least 1 item, not 0"],
  [{ short: "😀😀😀😀" }, "spec.short: must have at most 3 characters, not 4"],
  [{ posix: "a1" }, 'spec.posix: "a1" does not match ^[[:alpha:]]+\\z'],
  [{ choice: "b" }, 'spec.choice: must be one of "a", "ab", not "b"'],
  [{ count: 2n ** 60n }, "spec.count: must be at most 3, not 1152921504606846976"],
  [{ date: "2023-02-29" }, 'spec.date: "2023-02-29" is not in the format date'],
  [{ set: [1, "1", 1] }, "spec.set[2]: repeats item 0"],
  [
    { ports: [{ name: "a" }, { name: "a", protocol: "TCP" }] },
    "spec.ports[1]: repeats the name and protocol of item 0",
  ],
  [{ labels: { "a.b/c": "xx" } }, "spec.labels[a.b/c]: must have at most 1 character, not 2"],
  [{ nested: { needed: null } }, "spec.nested.needed: is required"],
  [{ constructor: 1 }, "spec.constructor: is not a known field"],
  [{ open: { any: 1, inner: { a: "", b: "" } } }, "spec.open.inner.b: is not a known field"],
])("spec %o", (spec, fault) => expect(faultsOf({ spec })).toEqual([fault]));

test.each<[object, string]>([
  [{ name: undefined }, "metadata.name: is required"],
  [{ name: "A" }, 'metadata.name: "A" is not a valid name'],
  [{ namespace: "a.b" }, 'metadata.namespace: "a.b" is not a valid namespace name'],
  [{ labels: { a: "b c" } }, 'metadata.labels[a]: "b c" is not a valid label value'],
  [{ annotations: { a: "é".repeat(2 ** 17) } }, "metadata.annotations: hold 262145 bytes, and may hold 262144"],
  [{ ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "a" }] }, "metadata.ownerReferences[0].uid: is required"],
  [{ label: {} }, "metadata.label: is not a known field"],
])("metadata case %#", (metadata, fault) =>
  expect(faultsOf({ metadata: { name: "a", ...metadata } })).toEqual([fault]),
);

test("decoding drops nulls, fills in defaults, and leaves its input alone", () => {
  const given = sample({
    spec: { text: null, nullable: null, filled: [null, 2], bag: { a: null }, nested: { needed: "" } },
  });
  const copy = structuredClone(given);
  expect((decodeObject(Sample, given).object as any).spec).toEqual({
    nullable: null,
    nullableDefault: "a",
    filled: [1, 2],
    bag: { a: null },
    nested: { needed: "", given: "a" },
  });
  expect(given).toEqual(copy);
});

describe("on an update", () => {
  test("a fault that it leaves as it was is not held against it", () => {
    expect(faultsOf({ spec: { count: 9, text: "new" } }, { spec: { count: 9 } })).toEqual([]);
    expect(faultsOf({ spec: { count: 8 } }, { spec: { count: 9 } })).toEqual(["spec.count: must be at most 3, not 8"]);
  });

  test("the stored status stays", () => {
    const [given, stored] = [sample({ status: { phase: "new" } }), sample({ status: { phase: "old" } })];
    expect(withStatusOf(Sample, given, stored)).toEqual(stored);
  });
});

test.each(["duration", "email", "hostname", "uri", "ipv4", "cidr", "mac", "byte", "rgbcolor", "date-time"])(
  "a long text that is no %s gets an answer",
  (format) => {
    for (const unit of ["0", "a.", "@ ", "[", "a:"]) expect(hasFormat(format, `${unit.repeat(20_000)}\n!`)).toBe(false);
  },
);
