import fc from "fast-check";
import { BlockList } from "node:net";
import { expect, test, vi } from "vitest";
import { compile, JsonMap } from "../../../runtime/cel/program.ts";
import { Unknown } from "../../../runtime/cel/unknown.ts";
import { seeded } from "../../support/arbitraries.ts";

// test/e2e/cel-parity.test.ts compares each library with an API server's.

function evaluate(text: string, v: unknown = {}, budget?: number): any {
  const program = compile(text, { checked: { v: {} } });
  if (!("evaluate" in program)) throw new Error(program.message);
  return program.evaluate(new JsonMap({ v }), budget);
}
const listOf = (length: number, item: (index: number) => unknown) => Array.from({ length }, (_, index) => item(index));

test.each([
  ["string(1000000.0)", "1e+06"],
  ["string(999999.5)", "999999.5"],
  ["string(-0.0)", "-0"],
  ["-9223372036854775808 + 1", -9223372036854775807n],
  ["'a😀b'.lastIndexOf('b')", 2n],
  ["'\\uffff' < '😀'", true],
  ["'baaac'.findAll('a*')", ["", "aaa", ""]],
  ["string(timestamp('1969-12-31T23:59:59.000000001Z'))", "1969-12-31T23:59:59.000000001Z"],
  ["int(timestamp('1969-12-31T23:59:59.5Z'))", -1n],
  ["timestamp('2030-03-01T00:00:00Z').getDayOfYear('-00:30')", 58n],
  ["string(ip('::1.2.3.4'))", "::102:304"],
  ["'%s'.format([[1e23, -0.0]])", "[99999999999999991611392.000000, -0.000000]"],
  ["'%.1f %x'.format([0.25, 'hi'])", "0.2 6869"],
  ["[?optional.none(), ?(optional.of(1)), // why?\n 2]", [1n, 2n]],
  ["['::1'].all(ip, ip.isCanonical(ip))", true],
  ["cel.bind(v, 2, [1].map(x, x + v))", [3n]],
])("%s is %s", (text, value) => expect(evaluate(text)).toEqual({ value }));

test.each([
  ["int(1e19)", "out of range"],
  ["-9223372036854775808 % -1", "overflow"],
  ["[9223372036854775807, 1].sum()", "overflow"],
  ["duration('2562047h') + duration('1h')", "overflow"],
  ["timestamp('9999-12-31T23:59:59Z') + duration('1s')", "out of range"],
  ["timestamp('2030-01-01 00:00:00Z')", "RFC 3339"],
  ["double('0x10')", "no number"],
  ["string(b'\\xff')", "UTF-8"],
])("%s fails", (text, why) => expect(evaluate(text)).toEqual({ error: expect.stringContaining(why) }));

test.each([
  "int(v)",
  "{'a': 1}[v]",
  "'a'.matches(v)",
  "ip(v)",
  "url(v)",
  "semver(v)",
  "timestamp(0).getHours(v)",
  "v + 1",
])("the failure of %s does not show the value", (text) =>
  expect(evaluate(text, "(hunter2").error).not.toContain("hunter2"),
);

const later = new Unknown("not yet");
const unknown = { unknown: "not yet" };
test.each<[string, unknown]>([
  ["v.a.b == 1", unknown],
  ["v.a.?b.orValue(1) == 1", unknown],
  ["v.a == {'b': 1, 'c': 2}", unknown],
  ["v.list[0] == 1", unknown],
  ["v.list.all(x, x > 0)", unknown],
  ["v.list.sum() > 0", unknown],
  ["3 in v.list", unknown],
  ["'%s'.format([v.a]) == ''", unknown],
  ["v.absent == 1 || v.a.b == 1", unknown],
  ["v.a.all(key, value, value > 0)", unknown],
  ["v.a.b == 1 || v.a.c == 2", true],
  ["v.a.b == 1 && v.a.c == 3", false],
  ["v.list.all(x, x > 5)", false],
  ["v.list.exists(x, x == 2) && 2 in v.list", true],
  ["has(v.a.b) && 'b' in v.a && size(v.a) == 2 && size(v.list) == 2", true],
  ["known(v.a.b) || known(v.a.b + 1) || known(v.a) || known(v.list) || known(v.?a)", false],
  ["known(v.a.c) && known(v.list[1]) && known(v.?absent)", true],
  ["known(v.absent)", { error: "v.absent is not set" }],
])("beside unknowns, %s gives %j", (text, outcome) => {
  const expected = typeof outcome === "boolean" ? { value: outcome } : outcome;
  expect(evaluate(text, { a: { b: later, c: 2 }, list: [later, 2] })).toEqual(expected);
});

const large = {
  subnets: listOf(300, (index) => `subnet-0a1b2c3d4e5f${index}`),
  ports: listOf(300, (index) => ({ name: `port-${index}`, number: index })),
  names: listOf(2000, (index) => `name-${index}`),
  text: "a".repeat(250_000),
};

test.each([
  "v.subnets.all(a, v.subnets.all(b, a == b || !a.startsWith(b + '/')))",
  "v.ports.all(a, v.ports.all(b, a.name == b.name || a.number != b.number))",
  listOf(10, () => "v.names.all(name, name.matches('^name-(\\\\d+|x)$'))").join(" && "),
  "!v.text.matches('(?i)password') && !(v.text + '!').matches('^(a+)+$')",
])("the budget allows %s, however slow the clock says it is", (text) => {
  let now = 0;
  const clocks = [vi.spyOn(performance, "now"), vi.spyOn(Date, "now")].map((spy) =>
    spy.mockImplementation(() => (now += 1000)),
  );
  const outcome = evaluate(text, large);
  for (const clock of clocks) clock.mockRestore();
  expect([outcome, now]).toEqual([{ value: true }, 0]);
});

test.each([
  "v.names.all(b, true)",
  "v.names.exists(b, v.absent)",
  "v.names == v.names",
  "!('' in v.names)",
  "size(v.names + v.names) > 0",
  "v.text + name != ''",
  "!v.text.contains(name)",
  "!v.text.matches('[bc]')",
  "v.names.join() != ''",
  "known(v.names)",
])("%s in a loop is too costly, and || does not hide that", (body) => {
  const text = `v.names.all(name, ${body}) || true`;
  expect(evaluate(text, large)).toEqual({ error: expect.stringContaining("too costly") });
});

test("an evaluation costs the same whatever has been read before, and may be given more", () => {
  const [program, variables] = [
    compile("v.ports.all(p, p.number >= 0)", { checked: { v: {} } }) as any,
    new JsonMap({ v: large }),
  ];
  const least = (of: () => JsonMap) => listOf(100, (at) => "value" in program.evaluate(of(), at * 100)).indexOf(true);
  expect(least(() => new JsonMap({ v: large }))).toBeGreaterThan(0);
  expect(least(() => variables)).toBe(least(() => new JsonMap({ v: large })));
});

test("a CIDR holds the addresses that Node says it does", () => {
  const near = fc.tuple(fc.constantFrom(10, 11), fc.nat(3), fc.nat(255), fc.nat(255)).map((bytes) => bytes.join("."));
  const property = fc.property(near, fc.nat(32), near, (base, bits, address) => {
    const list = new BlockList();
    list.addSubnet(base, bits);
    expect(evaluate("cidr(v[0]).masked().containsIP(v[1])", [`${base}/${bits}`, address]).value).toBe(
      list.check(address),
    );
  });
  fc.assert(property, seeded);
});

test("a double, and a time, come back from their text", () => {
  const double = fc.double({ noNaN: true }).filter((value) => !Number.isSafeInteger(value));
  const seconds = fc.integer({ min: -6e10, max: 2e11 });
  const text = "double(string(v[0])) == v[0] && int(timestamp(string(timestamp(v[1])))) == v[1]";
  fc.assert(
    fc.property(double, seconds, (...v) => evaluate(text, v).value === true),
    seeded,
  );
});
