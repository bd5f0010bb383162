import { writeFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mergePatch } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { baselineRules } from "../../../examples/cluster-guard/pod-security/baseline.ts";
import { restrictedRules } from "../../../examples/cluster-guard/pod-security/restricted.ts";
import { contextEdits, editedPod, edits, generatedPods } from "../../examples/cluster-guard/generated-pods.ts";
import * as objects from "../../examples/cluster-guard/pods.ts";
import { apiOf, type Answer, type Api } from "../../support/api.ts";
import { seeded } from "../../support/arbitraries.ts";
import { eventually } from "../../support/eventually.ts";
import { runExample, serveExample } from "../../support/example-process.ts";

// The example's Pod Security rules, against the API server's own Pod Security admission.

const { hardened, levelLabel, namespaceOf, podOf, workloadKinds, workloadOf } = objects;
const seed = Number(process.env["PARITY_SEED"] ?? seeded.seed);
const numRuns = Number(process.env["PARITY_RUNS"] ?? 250);
const levels = ["baseline", "restricted"] as const;
const kinds = Object.keys(workloadKinds) as objects.WorkloadKind[];

// Each level has two Namespaces: the example guards the one named after it, and the API server the other.
const guarded = levels.map((level) => namespaceOf(level, { [levelLabel]: level }));
const builtIn = levels.map((level) =>
  namespaceOf(`builtin-${level}`, {
    "pod-security.kubernetes.io/enforce": level,
    "pod-security.kubernetes.io/enforce-version": "v1.34",
  }),
);

let plane: ControlPlane;
let api: Api;
beforeAll(async () => {
  plane = await startControlPlane({ apiServerArgs: ["--feature-gates=ImageVolume=true"] });
  api = apiOf(plane);
  await api.given(namespaceOf("cluster-guard"), ...guarded, ...builtIn);
  await api.given(...[...guarded, ...builtIn].map(({ metadata }) => podOf(metadata.name, "debugged")));
});
afterAll(() => plane.stop());

const rulesIn = (messages: string[]) =>
  [...new Set(messages.join().match(/(?<=\[)(baseline|restricted)\/[\w-]+(?=\])/g))].sort();

/** Whether the API server's own admission allows it, or `undefined` for a Pod that is not valid at all. */
function builtInVerdict({ ok, status, message }: Answer) {
  if (status === 422) return undefined;
  if (!ok) expect(message).toContain("violates PodSecurity");
  return ok;
}

/** The rules that refused a write. Any other kind of failure fails the test. */
function refusingRules({ ok, message }: Answer) {
  const rules = rulesIn([message]);
  expect(rules.length === 0, message).toBe(ok);
  return rules;
}

/** The API server copies these settings into other fields of a Pod, and not of a template, so their faults differ. */
function isFilledIn({ metadata, spec }: any) {
  const text = JSON.stringify(spec);
  return (spec.hostNetwork && text.includes("containerPort")) || (metadata.annotations && text.includes("appArmor"));
}

/** The rules for which `check` refuses each object, by the object's name. */
async function refusedByCheck(manifests: object[]) {
  const file = `${plane.kubeconfig}-manifests.json`;
  writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items: [...guarded, ...manifests] }));
  const { stdout } = await runExample(["cluster-guard", "check", "-o", "json", file]).catch((failed) => failed);
  const { findings } = JSON.parse(stdout);
  expect(findings.filter(({ severity }: any) => severity !== "deny")).toEqual([]);
  return (name: string) =>
    [...new Set<string>(findings.filter((finding: any) => finding.name === name).map(({ rule }: any) => rule))].sort();
}

test("Pods, templates, debug containers and check get the verdicts of Pod Security admission", async () => {
  await serveExample(plane, "cluster-guard");
  await eventually(async () =>
    expect((await api.dryRun(podOf("restricted", "a", {}))).message).toContain("restricted/"),
  );

  // Every edit alone, at both levels, and then mixtures.
  const cases = [
    ...edits.map((edit) => ["baseline", editedPod("bare", [edit])]),
    ...edits.map((edit, at) => ["restricted", editedPod(at % 2 ? "pod" : "containers", [edit])]),
    ...fc.sample(fc.tuple(fc.constantFrom(...levels), generatedPods), { seed, numRuns }),
  ];
  const refusals = new Map<any, string[]>();
  for (const [at, [level, draft]] of cases.entries()) {
    const named = (namespace: string, name: string) => ({ ...draft, metadata: { ...draft.metadata, namespace, name } });
    const pod = named(level, `pod-${at}`);
    const workload = workloadOf(kinds[at % kinds.length]!, named(level, `workload-${at}`));
    const [reference, ofPod, ofWorkload] = await Promise.all([
      api.dryRun(named(`builtin-${level}`, "pod")),
      api.dryRun(pod),
      api.dryRun(workload),
    ]);
    const allowed = builtInVerdict(reference);
    if (allowed === undefined) continue;
    expect(ofPod.ok, `${JSON.stringify(pod)}\n${reference.message}\n${ofPod.message}`).toBe(allowed);
    if (isFilledIn(pod)) continue;
    expect(refusingRules(ofWorkload), JSON.stringify(workload)).toEqual(refusingRules(ofPod));
    refusals.set(pod, refusingRules(ofPod)).set(workload, refusingRules(ofWorkload));
  }

  const checked = await refusedByCheck([...refusals.keys()]);
  for (const [object, rules] of refusals) expect(checked(object.metadata.name), JSON.stringify(object)).toEqual(rules);

  for (const level of levels) {
    for (const edit of contextEdits) {
      const container = mergePatch({ name: "debug", image: "debug", securityContext: hardened() }, edit as any);
      const patch = { spec: { ephemeralContainers: [container] } };
      const debug = (namespace: string) =>
        api.patch(podOf(namespace, "debugged"), patch, "/ephemeralcontainers?dryRun=All");
      const [reference, answer] = await Promise.all([debug(`builtin-${level}`), debug(level)]);
      expect(refusingRules(answer).length === 0, JSON.stringify(edit)).toBe(builtInVerdict(reference));
    }
  }

  // The comparison means something only if both verdicts are common, and every rule has refused something.
  const verdicts = [...refusals.values()];
  const allowed = verdicts.filter((rules) => rules.length === 0).length;
  expect(verdicts.length / 2).toBeGreaterThan(cases.length * 0.8);
  expect(Math.min(allowed, verdicts.length - allowed)).toBeGreaterThan(verdicts.length / 4);
  expect(new Set(verdicts.flat())).toEqual(new Set([...baselineRules, ...restrictedRules].map(({ id }) => id)));
}, 600_000);
