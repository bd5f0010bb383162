import fc from "fast-check";
import { expect, test } from "vitest";
import type { Webhook } from "../../runtime/kube/system-kinds.ts";
import { mergeWebhooks } from "../../server/lifecycle/register-webhooks.ts";

const hook = (plural: string, more: Partial<Webhook> = {}, caBundle?: string): Webhook => ({
  name: `${plural}.acme.example`,
  admissionReviewVersions: ["v1"],
  sideEffects: "None",
  failurePolicy: "Fail",
  clientConfig: { url: `https://127.0.0.1/validate/acme.example/${plural}`, caBundle },
  ...more,
});
const skipping = (...names: string[]) => ({
  namespaceSelector: { matchExpressions: names.map((name) => ({ key: "name", operator: "NotIn", values: [name] })) },
});
const record = (...names: string[]) =>
  JSON.stringify({ "backups.acme.example": skipping(...names).namespaceSelector.matchExpressions });
const stored = (webhooks: Webhook[], selectors = "{}") => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingWebhookConfiguration",
  metadata: { name: "acme", annotations: { "kube-gatehouse/declared-selectors": selectors } },
  webhooks,
});
const backups = (more: Partial<Webhook> = {}) => hook("backups", more, "old");
const foreign = hook("audit", { clientConfig: { url: "https://127.0.0.1/audit", caBundle: "theirs" } });
const additions = {
  objectSelector: { matchLabels: { team: "a" } },
  namespaceSelector: { matchLabels: { managed: "true" } },
  matchConditions: [{ name: "not-the-cloud", expression: "true" }],
  matchPolicy: "Equivalent",
};

test.each([
  ["a first registration gets the bundle", undefined, {}, [hook("backups", {}, "new")]],
  ["a bundle that is there stays", stored([backups()]), {}, [backups()]],
  ["a wiped bundle is filled", stored([hook("backups", {}, "")]), {}, [hook("backups", {}, "new")]],
  ["a declared field is set back", stored([backups({ failurePolicy: "Ignore" })]), {}, [backups()]],
  ["fields added by others stay", stored([backups(additions)]), {}, [backups(additions)]],
  ["another's webhook stays", stored([backups(), foreign]), {}, [backups(), foreign]],
  ["a webhook that is no longer declared goes", stored([backups(), hook("restores")]), {}, [backups()]],
  [
    "our selector joins another's",
    stored([backups(skipping("cloud"))]),
    skipping("a"),
    [backups(skipping("cloud", "a"))],
  ],
  [
    "selectors keep their order",
    stored([backups(skipping("a", "cloud"))], record("a")),
    skipping("a"),
    [backups(skipping("a", "cloud"))],
  ],
  [
    "a changed selector replaces ours alone",
    stored([backups(skipping("a", "cloud"))], record("a")),
    skipping("b"),
    [backups(skipping("cloud", "b"))],
  ],
  [
    "a selector that is no longer declared goes",
    stored([backups(skipping("a"))], record("a")),
    {},
    [backups({ namespaceSelector: {} })],
  ],
  ["an unreadable record removes nothing", stored([backups(skipping("a"))], "{"), {}, [backups(skipping("a"))]],
  ["a null record removes nothing", stored([backups(skipping("a"))], "null"), {}, [backups(skipping("a"))]],
])("%s", (_name, configuration, declared, expected) => {
  expect(mergeWebhooks(configuration, [hook("backups", declared)], "new")).toEqual(expected);
});

test("a merge leaves exactly the declared and the foreign selectors, and a second one changes nothing", () => {
  const [own, cloud] = [fc.subarray(["a", "b", "c"]), fc.subarray(["x", "y"])];
  const property = fc.property(own, own, cloud, (before, now, added) => {
    const declared = [hook("backups", skipping(...now))];
    const old = stored([foreign, backups(skipping(...before, ...added))], record(...before));
    const merged = mergeWebhooks(old, declared, "new");
    const names = merged[0]?.namespaceSelector?.matchExpressions?.flatMap(({ values = [] }) => values) ?? [];
    expect(names.toSorted()).toEqual([...now, ...added]);
    expect(mergeWebhooks(stored(merged, record(...now)), declared, "newer")).toEqual(merged);
  });
  fc.assert(property, { seed: 4 });
});
