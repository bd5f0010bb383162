import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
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
    const over = (root: string) => expressions.map((text) => text.replace(/\bv(?=\.)/g, root));
    const rules = over("terraform.variables").map((expression, at) => ({
      name: `r${at}`,
      expression,
      message: "false",
    }));
    const resourceRules = [
      { apiGroups: ["terraform.appvia.io"], apiVersions: ["*"], resources: ["configurations"], operations: ["CREATE"] },
    ];
    // The last one always fails, which shows that the policy is in force.
    const validations = [...over("object.spec.variables"), "false"].map((expression, at) => ({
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
