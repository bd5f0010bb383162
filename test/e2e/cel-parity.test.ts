import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { validationRuleFaults } from "../../runtime/simulator/validation-rules.ts";
import { apiOf } from "../support/api.ts";
import { seeded } from "../support/arbitraries.ts";
import { eventually } from "../support/eventually.ts";
import { configuration, provider } from "../support/objects.ts";
import { startService, type Service } from "../support/service-process.ts";
import { kubectl } from "../support/workload.ts";

// Each expression is judged twice in one request: by a Guardrail, and by a ValidatingAdmissionPolicy. Both only warn.

const variables = {
  n: 3,
  big: 9007199254740993n,
  x: 1.5,
  s: "Eu-West-1",
  digits: "42",
  empty: "",
  accents: "Éé",
  yes: true,
  nothing: null,
  numbers: [3, 1, 2],
  words: ["a", "b"],
  mixed: [1, "a", null],
  none: [],
  tags: { team: "otters", constructor: "c", size: 2 },
  range: "10.1.0.0/16",
  address: "10.1.2.3",
  version: "v2.3",
  memory: "1536Mi",
  link: "https://Git.example.com:443/a/../b c?ref=v1&ref=v2",
  emoji: "a😀b",
  disks: [{ gb: 10 }, { gb: 20, fast: true }],
};

/** `v` stands for the variables. */
const written = String.raw`
v.n == 3 ; v.n == 3.0 ; v.n + 1 == 4 ; v.n / 2 == 1 ; v.n % 2 == 1 ; v.n < 3.5 ; v.x * 2.0 == 3.0 ; v.n + v.x > 0 ; v.n / 0 == 0
v.big == 9007199254740993 ; v.big == 9007199254740992 ; v.big * v.big > 0 ; -v.n == -3 ; type(v.n) == int ; type(v.x) == double
v.s == 3 ; v.s != null ; v.nothing == null ; v.yes ? v.n > 1 : false ; !v.s ; v.missing == 1 ; v.missing == 1 || v.yes ; v.missing == 1 && !v.yes
has(v.n) ; has(v.nothing) ; has(v.missing) ; has(v.missing.deeper) ; has(v.disks[1].fast) ; has(v.tags.constructor) ; has(v.tags.toString)
v.?missing.orValue(1) == 1 ; v.?tags.?team.orValue('') == 'otters' ; v.?missing.deeper.hasValue() ; v.tags[?'size'].value() == 2 ; v.numbers[?7].hasValue()
v.?missing.or(v.?n).value() == 3 ; v.?missing.value() == 1 ; v.?n == optional.of(3) ; has(v.?tags.team)
v.s.matches('^[[:alpha:]]+-') ; v.s.matches('(?i)^eu') ; v.s.matches('\\d\\z') ; v.accents.matches('^\\pL+$') ; matches(v.s, 'West') ; v.n.matches('3')
v.s.find('[0-9]+') == '1' ; v.s.findAll('[A-Z]') == ['E', 'W'] ; v.s.findAll('[a-z]', 2).size() == 2 ; v.s.find('zz') == ''
v.s.lowerAscii() == 'eu-west-1' ; v.accents.lowerAscii() == v.accents ; v.accents.upperAscii() == v.accents ; size(v.accents) == 2 ; ' a '.trim() == 'a'
v.s.replace('-', '$&') == 'Eu$&West$&1' ; v.s.replace('-', '', 1) == 'EuWest-1' ; v.s.split('-') == ['Eu', 'West', '1'] ; v.s.split('-', 2)[1] == 'West-1'
v.s.charAt(1) == 'u' ; v.s.charAt(99) == '' ; v.s.indexOf('-') == 2 ; v.s.lastIndexOf('-') == 7 ; v.s.substring(3, 7) == 'West' ; v.s.substring(99) == ''
v.words.join('+') == 'a+b' ; v.s.startsWith('Eu') && v.s.endsWith('1') && v.s.contains('-W') ; v.s < 'F' ; v.s + v.digits == 'Eu-West-142'
int(v.digits) == 42 ; int(v.empty) == 0 ; int(v.x) == 1 ; double(v.n) == 3.0 ; string(v.n) == '3' ; string(v.x) == '1.5' ; string(v.yes) == 'true' ; bool('true')
'a' in v.words ; 1 in v.words ; 'a' in v.mixed ; 1.0 in v.numbers ; 'a' in v.none ; 'team' in v.tags ; 'toString' in v.tags ; v.n in [1, 3] ; 'E' in v.s
v.numbers.all(i, i > 0) ; v.mixed.all(i, i > 0) ; v.mixed.exists(i, i == 'a') ; v.numbers.exists_one(i, i > 2) ; v.none.all(i, false) ; v.n.all(i, true)
v.numbers.filter(i, i > 1) == [3, 2] ; v.numbers.map(i, i * 2) == [6, 2, 4] ; v.numbers.map(i, i > 1, i) == [3, 2] ; v.tags.all(k, k.size() > 3)
v.disks.all(d, d.gb < 30) ; v.disks.all(d, d.fast) ; v.disks.exists(d, d.fast) ; v.disks.map(d, d.gb).sum() == 30 ; v.numbers.min() == 1 ; v.numbers.max() == 3 ; v.none.min() == 0
sets.contains(v.numbers, [1, 2]) ; sets.intersects(v.words, ['z']) ; sets.equivalent(v.numbers, [1, 2, 3]) ; v.numbers + [4] == [3, 1, 2, 4] ; v.numbers[3] == 0
v.disks[0] == {'gb': 10} ; {1: 'a'}[1] == 'a' ; v.n in {3: true} ; size(v.tags) == 3 ; (v.n + 1) * 2 == 8 ; v.n - (1 - 1) == 3 ; !(v.yes && false) ; uint(v.n) == 3u
duration('90m') > duration('1h') ; duration('60m') == duration('1h') ; timestamp('2030-01-01T00:00:00Z') < timestamp('2030-01-02T00:00:00Z') ; b'a' == bytes('a')
int(v.x * 1e19) > 0 ; string(1000000.0) == '1e+06' ; string(v.x / 100000.0) == '1.5e-05' ; double(v.empty) == 0.0 ; uint(-v.n) == 0u ; -9223372036854775808 / (2 - v.n) > 0 ; b'ÿ' == b'\xc3\xbf'
v.emoji.indexOf('b') == 2 ; v.emoji.substring(1, 2) == '😀' ; v.emoji.split('').size() == 3 ; v.emoji > 'a\uffff' ; v.s.indexOf('E', 99) == -1 ; v.s.replace('', '.', 2) == '.E.u-West-1'
timestamp('2030-02-30T00:00:00Z' + v.empty).getDate() == 2 ; timestamp('2030-07-01T00:00:00Z').getHours('Europe/Paris') == 2 ; string(timestamp('2030-01-01T00:00:00.000000001+02:00') + duration('1ns')) == '2030-01-01T00:00:00.000000002+02:00'
isIP(v.address) ; isIP('::ffff:' + v.address) ; ip(v.address).isGlobalUnicast() ; ip(v.address).family() == 6 ; ip(v.s).isLoopback() ; string(ip('2001:DB8:0::1')) == '2001:db8::1' ; ip.isCanonical(v.address)
cidr(v.range).containsIP(v.address) ; cidr(v.range).containsCIDR('10.0.0.0/8') ; cidr(v.address + '/9').masked() == cidr('10.0.0.0/9') ; isCIDR(v.address) ; cidr('::/0').containsIP(v.address)
isSemver(v.version) ; semver(v.version, true).compareTo(semver('2.3.0')) == 0 ; semver('2.3.0-rc.1').isLessThan(semver(v.version, true)) ; semver(v.version).major() == 2 ; isSemver('1.2-rc', true)
quantity(v.memory) == quantity('1.5Gi') ; quantity(v.memory).isLessThan(quantity('1.6G')) ; quantity(v.memory).add(v.n).asInteger() == 1610612739 ; quantity('1000m').isInteger() ; isQuantity(v.s) ; sign(quantity(v.digits)) == 1
url(v.link).getHost() == 'Git.example.com:443' ; url(v.link).getEscapedPath() == '/a/../b%20c' ; url(v.link).getQuery().ref == ['v1', 'v2'] ; isURL(v.s) ; url(v.s).getScheme() == ''
format.dns1123Label().validate(v.s).hasValue() ; format.labelValue().validate(v.s).hasValue() ; format.named('uuid').value().validate(v.s).hasValue() ; format.named(v.s).hasValue()
'%s has %d'.format([v.s, v.n]) == 'Eu-West-1 has 3' ; '%.2f'.format([v.x * 1000.0]) == '1,500.00' ; '%s'.format([v.mixed]) == '[1, "a", null]' ; '%d'.format([v.x]) == '1' ; strings.quote(v.s) == '"Eu-West-1"'
v.numbers.isSorted() ; v.words.isSorted() ; v.numbers.indexOf(2) == 2 ; v.words.lastIndexOf('z') == -1 ; v.numbers.first().value() == 3 ; v.none.last().hasValue()
v.?n.optMap(n, n + 1).value() == 4 ; v.?tags.optFlatMap(t, t.?absent).hasValue() ; [?v.?n, ?v.?missing] == [3] ; {?'a': v.?missing}.size() == 0 ; optional.ofNonZeroValue(v.empty).hasValue() ; v.?nothing.deeper.hasValue() ; v.?n.deeper.hasValue()
v.numbers.all(i, n, n > i) ; v.tags.exists(k, x, x == 'otters') ; v.words.existsOne(i, w, i == 1) ; v.words.transformList(i, w, i > 0, w) == ['b'] ; v.words.transformMap(i, w, w) == {0: 'a', 1: 'b'} ; v.words.transformMapEntry(i, w, {w: i}).b == 1
`
  .split(/\n| ; /)
  .filter(Boolean);

const field = fc.constantFrom(...Object.keys(variables), "missing").map((name) => `v.${name}`);
const operand = fc.oneof(
  field,
  field,
  fc.constantFrom("1", "3", "2.5", "'a'", "''", "true", "null", "[1, 2]", "['a']"),
);
const atom = fc.oneof(
  fc.tuple(field, fc.constantFrom("==", "!="), operand).map((parts) => parts.join(" ")),
  fc.tuple(field, fc.constantFrom("<", ">=", "in"), field).map((parts) => parts.join(" ")),
  fc
    .tuple(field, fc.constantFrom("all", "exists", "exists_one"), operand)
    .map(([a, macro, b]) => `${a}.${macro}(i, i == ${b})`),
  field.map((one) => `size(${one}) > 1`),
  field.map((one) => `has(${one}.team)`),
  fc.tuple(field, operand).map(([a, b]) => `${a}.?size.orValue(v.n) == ${b}`),
);
const combined = fc
  .tuple(atom, fc.constantFrom("&&", "||"), fc.constantFrom("", "!"), atom)
  .map(([a, op, not, b]) => `(${a}) ${op} ${not}(${b})`);
const corpus = [...written, ...fc.sample(fc.oneof(atom, combined), seeded)];

let plane: ControlPlane;
let service: Service;
beforeAll(async () => {
  plane = await startControlPlane();
  service = await startService({ kubeconfig: plane.kubeconfig, args: ["--controllers="] });
});
afterAll(async () => {
  await service.stop();
  await plane.stop();
});

test("a corpus of expressions gives the same results in a Guardrail as in a ValidatingAdmissionPolicy", async () => {
  const api = apiOf(plane);
  // Few enough that no warning of a request is cut.
  const groups = Array.from({ length: Math.ceil(corpus.length / 8) }, (_, at) => corpus.slice(at * 8, at * 8 + 8));
  const admission = "admissionregistration.k8s.io/v1";
  const items = groups.flatMap((expressions, group) => {
    const metadata = { name: `g${group}` };
    const objectSelector = { matchLabels: { group: metadata.name } };
    // `terraform.variables` leaves out nulls, so both read the object.
    const texts = expressions.map((text) => text.replace(/\bv(?=\.)/g, "object.spec.variables"));
    const rules = texts.map((expression, at) => ({
      name: `r${at}`,
      expression,
      message: "false",
    }));
    const resourceRules = [
      { apiGroups: ["terraform.appvia.io"], apiVersions: ["*"], resources: ["configurations"], operations: ["CREATE"] },
    ];
    // The last one always fails, which shows that the policy is in force.
    const validations = [...texts, "false"].map((expression, at) => ({
      expression,
      message: `false r${at}`,
    }));
    return [
      {
        apiVersion: "kube-gatehouse.io/v1alpha1",
        kind: "Guardrail",
        metadata,
        spec: { mode: "warn", match: { objectSelector }, rules },
      },
      {
        apiVersion: admission,
        kind: "ValidatingAdmissionPolicy",
        metadata,
        spec: { matchConstraints: { objectSelector, resourceRules }, validations },
      },
      {
        apiVersion: admission,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata,
        spec: { policyName: metadata.name, validationActions: ["Warn"] },
      },
    ];
  });
  await api.given({ ...provider("aws") });
  await kubectl(plane, "create --validate=false -f -", { apiVersion: "v1", kind: "List", items });

  const [ours, theirs] = [{} as Record<string, string>, {} as Record<string, string>];
  for (const [group, expressions] of groups.entries()) {
    const object = configuration("c", { variables }, { labels: { group: `g${group}` } });
    const warnings = await eventually(async () => {
      const answer = await api.dryRun(object);
      expect(answer.warnings.join()).toContain(`false r${expressions.length}`);
      return answer.warnings.map((header) => JSON.parse(header.slice(header.indexOf('"'))) as string);
    });
    for (const [at, text] of expressions.entries()) {
      const own = warnings.find((warning) => warning.endsWith(`[guardrail/g${group}/r${at}]`));
      ours[text] = !own ? "true" : own.includes("the expression failed") ? "error" : "false";
      const hasFailed = warnings.some((warning) =>
        warning.includes(`expression '${text.replace(/\bv(?=\.)/g, "object.spec.variables")}' resulted`),
      );
      theirs[text] = hasFailed
        ? "error"
        : warnings.some((warning) => warning.endsWith(`: false r${at}`))
          ? "false"
          : "true";
    }
  }
  expect(ours).toEqual(theirs);
  expect(new Set(Object.values(theirs))).toEqual(new Set(["true", "false", "error"]));
});

test("a CRD's rules refuse the same writes here as in the API server, in the same words", async () => {
  const api = apiOf(plane);
  const [text, whole] = [{ type: "string", maxLength: 64 }, { type: "integer" }];
  const rules = (...list: object[]) => ({ "x-kubernetes-validations": list });
  const disk = {
    type: "object",
    required: ["name"],
    properties: { name: text, gb: whole },
    ...rules({ rule: "self.gb >= oldSelf.gb", message: "shrinks" }),
  };
  const spec: any = {
    type: "object",
    properties: {
      "max-size": whole,
      share: { type: "number", ...rules({ rule: "self * 2.0 <= 2.0" }) },
      namespace: text,
      until: { ...text, format: "date-time", ...rules({ rule: "self.getFullYear() < 2040", message: "late" }) },
      zones: {
        type: "array",
        items: text,
        maxItems: 9,
        "x-kubernetes-list-type": "set",
        ...rules({ rule: "self == oldSelf" }),
      },
      disks: {
        type: "array",
        items: disk,
        maxItems: 9,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
      },
    },
    ...rules(
      {
        rule: "self.?max__dash__size.orValue(0) < 5",
        fieldPath: ".max-size",
        messageExpression: "'%d is large'.format([self.max__dash__size])",
      },
      { rule: "!has(self.__namespace__) || oldSelf.hasValue()", optionalOldSelf: true, message: "too early" },
    ),
  };
  const openAPIV3Schema = { type: "object", properties: { spec } };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  await api.given({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "pools.example.com" },
    spec: { group: "example.com", scope: "Cluster", names: { kind: "Pool", plural: "pools" }, versions },
  });
  const pool = (name: string, spec: object) => ({
    apiVersion: "example.com/v1",
    kind: "Pool",
    metadata: { name },
    spec,
  });
  const stored = pool("stored", { zones: ["a", "b"], disks: [{ name: "a", gb: 5 }] });
  await kubectl(plane, "wait --for=condition=Established crd/pools.example.com");
  await api.given(stored);

  const changes = [
    { "max-size": 7, share: 1 },
    { share: 2, until: "2041-01-01T00:00:00Z" },
    { namespace: "a", zones: ["b", "a"] },
    {
      zones: ["a"],
      disks: [
        { name: "b", gb: 1 },
        { name: "a", gb: 4 },
      ],
    },
  ];
  const [ours, theirs] = [[] as string[][], [] as string[][]];
  for (const change of changes) {
    for (const old of [undefined, stored]) {
      const object = pool("new", { ...old?.spec, ...change });
      const { body } = await (old ? api.patch(old, { spec: change }, "?dryRun=All") : api.dryRun(object));
      const causes: any[] = body.details?.causes ?? [];
      theirs.push(
        causes
          .map(({ field, message }) => `${field}: ${message.replace(/^Invalid value: (?:"[^"]*": |[\d.]+: )?/, "")}`)
          .sort(),
      );
      ours.push(
        Array.from(
          validationRuleFaults(openAPIV3Schema, object, old),
          ({ field, message }) => `${field}: ${message}`,
        ).sort(),
      );
    }
  }
  expect(ours).toEqual(theirs);
  expect(theirs.flat()).toHaveLength(9);
});
