import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { auditedKinds, auditPermissions } from "../../../runtime/operator/background-audit.ts";
import { assemble } from "../../../runtime/operator/operator.ts";
import { withDefaults } from "../../../runtime/operator/options.ts";
import { auditMetrics } from "../../../runtime/audit/audit-metrics.ts";
import { MetricsRegistry } from "../../../runtime/telemetry/metrics.ts";
import { Dependents, everyObject } from "../../../runtime/audit/dependents.ts";
import { renewalTime, violationsOf } from "../../../runtime/audit/ledger.ts";
import { digestOf, noticesFor } from "../../../runtime/audit/notices.ts";
import { rateLimit } from "../../../runtime/base/timing.ts";
import { authorOf, Schedule } from "../../../runtime/audit/schedule.ts";
import { defineHandler } from "../../../runtime/admission/handler.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { isObjectName } from "../../../runtime/kube/names.ts";
import { defineIndex, matchesQuery } from "../../../runtime/kube/reader.ts";

afterEach(() => void vi.useRealTimers());

const subject = { apiVersion: "v1", kind: "ConfigMap", name: "db", namespace: "pay", uid: "u1" };
const finding = (rule: string, more = {}): any => ({
  rule,
  severity: "deny",
  field: "spec.x",
  message: "bad",
  ...more,
});
const map = (namespace: string | undefined, name: string, more = {}): any => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
  ...more,
});

describe("notices", () => {
  test("a Report has every result, worst first, and only unwaived rules get an event", () => {
    const [report, ...events]: any[] = noticesFor("acme", subject, [
      finding("a/waived", { severity: "warn", waived: true }),
      finding("a/soft", { severity: "warn", field: "" }),
      finding("a/hard", { fix: "Mend it." }),
      finding("a/hard", { field: "spec.y" }),
    ]);
    expect(report.summary).toEqual({ pass: 0, fail: 2, warn: 1, error: 0, skip: 1 });
    expect(report.results.map(({ result }: any) => result)).toEqual(["fail", "fail", "warn", "skip"]);
    expect(events.map(({ message }) => message)).toEqual([
      "spec.x: bad. Mend it. [a/hard] (and 1 more)",
      "bad. [a/soft]",
    ]);
  });

  test("a clean object has none", () => expect(noticesFor("acme", subject, [])).toEqual([]));

  test("a thousand findings are all counted, and few are written", () => {
    const findings = Array.from({ length: 1000 }, (_, index) => finding(`a/${index}`));
    const [report, ...events]: any[] = noticesFor("acme", subject, findings);
    expect([report.summary.fail, report.results.length, events.length]).toEqual([1000, 50, 5]);
  });

  test("any name and text give a valid name, and one bounded line that survives storage", () => {
    const unit = fc.constantFrom("a", ".", "-", ":", "\n", "\u001b", "\u202e", "\ud83d", "😀", "Z".repeat(400));
    const text = fc.string({ unit, maxLength: 12 });
    fc.assert(
      fc.property(text, text, text, text, text, (name, rule, field, message, fix) => {
        const [report, event]: any[] = noticesFor("acme", { ...subject, name }, [
          finding(rule, { field, message, fix }),
        ]);
        for (const { metadata } of [report, event]) expect(isObjectName(metadata.name)).toBe(true);
        for (const line of [event.message, report.results[0].message, report.results[0].policy]) {
          expect(line).not.toMatch(/[\p{Cc}\p{Cs}\u202e]/u);
          expect(line.length).toBeLessThanOrEqual(1024);
        }
      }),
      { seed: 1 },
    );
  });

  test.each([
    [
      "what the API server adds",
      (r: any) => Object.assign(r, { kind: "Report", metadata: { ...r.metadata, uid: "x" } }),
      true,
    ],
    ["the order of keys", (r: any) => (r.scope = Object.fromEntries(Object.entries(r.scope).reverse())), true],
    ["a result", (r: any) => (r.results[0].result = "pass"), false],
    ["a message", (r: any) => (r.results[0].message = "fine"), false],
    ["the summary", (r: any) => (r.summary.fail = 2n ** 60n), false],
    ["the owner", (r: any) => delete r.metadata.ownerReferences, false],
  ])("only what a Report says counts in its digest: %s", (_what, edit, isSame) => {
    const [report] = noticesFor("acme", subject, [finding("a/b")]);
    const edited = structuredClone(report!);
    edit(edited);
    expect(digestOf(edited) === digestOf(report!)).toBe(isSame);
  });
});

describe("the schedule", () => {
  /** The seconds at which passes of `passSeconds` begin, when `author` makes a change every second. */
  function passes(author: "platform" | "tenant" | undefined, passSeconds: number, seconds: number, isComplete = true) {
    const schedule = new Schedule(600_000);
    const began: number[] = [];
    for (let now = 0; now < seconds; now++) {
      if (schedule.isDue(now * 1000)) {
        began.push(now);
        schedule.begin(now * 1000)((now += passSeconds) * 1000, isComplete);
      }
      if (author) schedule.request(author);
    }
    return began;
  }

  test.each([
    [undefined, 10, 1300, [0, 610, 1220]],
    ["platform", 10, 70, [0, 20, 40, 60]],
    ["tenant", 1, 130, [0, 2, 63, 124]],
    ["tenant", 10, 450, [0, 11, 221, 431]],
  ] as const)("steady changes by %s, with passes of %d s", (author, passSeconds, seconds, expected) => {
    expect(passes(author, passSeconds, seconds)).toEqual(expected);
  });

  test("a pass that fails is tried again soon, and then less often", () => {
    expect(passes(undefined, 0, 6, false)).toHaveLength(2);
    expect(passes(undefined, 0, 600, false).length).toBeLessThan(10);
  });

  test("a change during a pass gets another", () => {
    const schedule = new Schedule(600_000);
    const end = schedule.begin(0);
    schedule.request("platform");
    end(100, true);
    expect([schedule.isDue(1000), schedule.isDue(1100)]).toEqual([false, true]);
  });
});

test.each([
  [
    "a write that the cache does not show",
    map("pay", "a"),
    { metadata: { namespace: "pay", name: "a", resourceVersion: "2" } },
    undefined,
  ],
  ["a write in a tenant's namespace", map("pay", "a"), { data: {} }, "tenant"],
  ["a write in the operator's namespace", map("home", "a"), { data: {} }, "platform"],
  ["a cluster-scoped object", map(undefined, "a"), { data: {} }, "platform"],
  ["its status", map(undefined, "a"), { status: { users: 2 } }, "tenant"],
  ["a Namespace", map(undefined, "a", { kind: "Namespace" }), { spec: {} }, "tenant"],
])("the author of %s", (_what, old, change, author) => {
  expect(authorOf({ old, object: { ...old, ...change } }, "home")).toBe(author);
});

describe("dependents", () => {
  const coloured = defineIndex(kinds.ConfigMap, ({ data }) => [data?.["colour"]]);

  test("a change reaches exactly the objects whose lookups find it", () => {
    const word = fc.constantFrom("a", "b", "c");
    const lookup = fc.oneof(
      fc.record({ ref: fc.record({ namespace: word, name: word }) }),
      fc.record({
        query: fc.oneof(fc.constant({}), fc.record({ namespace: word }), fc.record({ where: word.map(coloured) })),
      }),
    );
    fc.assert(
      fc.property(fc.array(lookup), word, word, word, (lookups: any[], namespace, name, colour) => {
        const dependents = new Dependents();
        lookups.forEach((one, index) => dependents.note(String(index), kinds.ConfigMap, one));
        const changed = map(namespace, name, { data: { colour } });
        const finds = ({ ref, query }: any) =>
          ref ? ref.name === name && ref.namespace === namespace : matchesQuery(changed, query);
        const expected = lookups.flatMap((one, index) => (finds(one) ? String(index) : []));
        expect(new Set(dependents.of(kinds.ConfigMap, changed) as string[])).toEqual(new Set(expected));
        expect(dependents.of(kinds.Secret, changed)).toEqual([]);
      }),
      { seed: 1 },
    );
  });

  test.each([
    ["one object has over 100 readers", 101, () => "0"],
    ["over 60,000 objects are read", 61_000, String],
  ])("a change calls for a pass once %s", (_what, count, nameOf) => {
    const dependents = new Dependents();
    for (let index = 0; index < count; index++) {
      dependents.note(String(index), kinds.ConfigMap, { ref: { namespace: "pay", name: nameOf(index) } });
    }
    expect(dependents.of(kinds.ConfigMap, map("pay", nameOf(count - 1)))).toBe(everyObject);
  });
});

test("the gauge counts objects, has a bounded number of series, and frees those that go unused", async () => {
  let rules = Array.from({ length: 600 }, (_, index) => `g/${index}`);
  const metrics = new MetricsRegistry();
  auditMetrics(metrics, () => rules.flatMap((id) => violationsOf([finding(id), finding(id)])));
  const series = async () => (await metrics.scrape()).match(/(?<=^gatehouse_audit_violators).*/gm)!;
  const counts = await series();
  expect([counts.length, counts[0], counts.at(-1)]).toEqual([
    501,
    '{rule="g/0",result="fail"} 1',
    '{rule="other",result="fail"} 100',
  ]);
  rules = ["g/new"];
  expect(await series()).toEqual(['{rule="g/new",result="fail"} 1']);
});

test.each([
  ["0000", 30],
  ["ffff", 45],
  ["not hexadecimal", 30],
])("the events of the uid %s are renewed after %d minutes", (uid, minutes) => {
  expect(renewalTime({ uid, violations: [], written: ["report", "event"].map((digest) => ({ digest, at: 0 })) })).toBe(
    minutes * 60_000,
  );
});

test("a rate limit holds for any number of callers", async () => {
  vi.useFakeTimers();
  const turn = rateLimit(200);
  let calls = 0;
  for (let index = 0; index < 1000; index++) void turn().then(() => calls++);
  await vi.advanceTimersByTimeAsync(2000);
  expect(calls).toBe(400 + 20);
});

describe("permissions", () => {
  const rule = { id: "a/b", description: "", check() {} };
  const resources = (handler: any, auditIntervalMs = 1) =>
    auditPermissions(
      auditedKinds(assemble({ name: "acme", handlers: [handler] }, {}), withDefaults({ auditIntervalMs })),
    ).map(({ kind, namespace }) => [kind.plural, namespace].filter(Boolean).join(" in "));

  test.each([
    [defineHandler(kinds.Service, { rules: [rule] }), ["services", "reports", "events"]],
    [defineHandler(kinds.Namespace, { rules: [rule] }), ["namespaces", "clusterreports", "events in default"]],
    [
      defineHandler(kinds.Service, { rules: [rule], namespaceSelector: { matchLabels: { a: "b" } } }),
      ["services", "namespaces", "reports", "events"],
    ],
    [defineHandler(kinds.Service, { rules: [{ ...rule, on: ["delete"] }] }), []],
  ])("follow from the handlers, and only while the audit is on: %#", (handler, expected) => {
    expect(resources(handler)).toEqual(expected);
    expect(resources(handler, 0)).toEqual([]);
  });
});
