import { expect, test } from "vitest";
import { admit } from "kube-gatehouse/testing";
import { ingressHosts } from "../../../examples/cluster-guard/ingress-hosts.ts";
import { podSecurity } from "../../../examples/cluster-guard/pod-security/handlers.ts";
import { sidecar } from "../../../examples/cluster-guard/sidecar.ts";
import { editedPod, edits } from "./generated-pods.ts";
import { ingressOf, levelLabel, namespaceOf, podOf, workloadKinds, workloadOf, type WorkloadKind } from "./pods.ts";

const cluster = ["baseline", "restricted"].map((level) => namespaceOf(level, { [levelLabel]: level }));

/** The findings of every Pod Security handler of the object's kind. */
async function findingsOn(object: any) {
  const handlers = podSecurity.filter(({ kind }) => kind.kind === object.kind);
  const verdicts = await Promise.all(handlers.map((handler) => admit(handler, { object, cluster })));
  return verdicts.flatMap(({ findings }) => findings);
}

function inNamespace(namespace: string, pod: any) {
  return { ...pod, metadata: { ...pod.metadata, namespace, name: "a" } };
}

const valueAt = (object: any, field: string) =>
  [...field.matchAll(/\[(.+?)\]|([^.[]+)/g)].reduce((value, [, key, name]) => value?.[(key ?? name)!], object);

test.each(["Pod", ...Object.keys(workloadKinds)])(
  "each baseline fault in a %s names a field that it has",
  async (kind) => {
    const rules = new Set<string>();
    for (const edit of edits) {
      const pod = inNamespace("baseline", editedPod("bare", [edit]));
      const object = kind === "Pod" ? pod : workloadOf(kind as WorkloadKind, pod);
      for (const { rule, field, fix } of await findingsOn(object)) {
        expect(["boolean", "number", "string"].includes(typeof valueAt(object, field)), field).toBe(
          !field.endsWith("hostPath"),
        );
        expect(valueAt(object, field), field).toBeTruthy();
        expect(fix, rule).toBeTruthy();
        rules.add(rule);
      }
    }
    expect(rules.size).toBe(12);
  },
);

const app = "spec.containers[1].securityContext";

test.each([
  [{ spec: { volumes: [{ name: "a", nfs: {} }] } }, "restricted/volume-types", "spec.volumes[0].nfs"],
  [{ spec: { volumes: [{ name: "a", hostPath: {} }] } }, "baseline/host-path", "spec.volumes[0].hostPath"],
  [{ spec: { securityContext: { runAsUser: 0 } } }, "restricted/run-as-user", "spec.securityContext.runAsUser"],
  [
    { spec: { securityContext: { runAsNonRoot: false } } },
    "restricted/run-as-non-root",
    "spec.securityContext.runAsNonRoot",
  ],
  ...(
    [
      [{ runAsNonRoot: null }, "restricted/run-as-non-root", "runAsNonRoot"],
      [{ allowPrivilegeEscalation: null }, "restricted/privilege-escalation", "allowPrivilegeEscalation"],
      [{ seccompProfile: null }, "restricted/seccomp", "seccompProfile.type"],
      [{ seccompProfile: { type: "Unconfined" } }, "baseline/seccomp", "seccompProfile.type"],
      [{ capabilities: null }, "restricted/capabilities", "capabilities.drop"],
      [{ capabilities: { add: ["CHOWN"] } }, "restricted/capabilities", "capabilities.add[0]"],
      [{ capabilities: { add: ["NET_RAW"] } }, "baseline/capabilities", "capabilities.add[0]"],
    ] as const
  ).map(([securityContext, rule, field]) => [{ app: { securityContext } }, rule, `${app}.${field}`] as const),
] as const)("at the restricted level, %j is reported once", async (edit, rule, field) => {
  const findings = await findingsOn(inNamespace("restricted", editedPod("containers", [edit])));
  expect(findings).toMatchObject([{ rule, field, severity: "deny", fix: expect.stringMatching(/\w\.$/) }]);
});

test("the sidecar comes after the Pod's own init containers, and only once", async () => {
  const object = podOf("restricted", "a", undefined, { "guard.example/inject": "true" });
  object.spec.initContainers = [{ name: "migrate" }];
  const once = (await admit(sidecar, { object, cluster })).object;
  expect(once.spec!.initContainers!.map(({ name }) => name)).toEqual(["migrate", "guard-sidecar"]);
  expect((await admit(sidecar, { object: once, cluster })).object).toEqual(once);
});

test.each([
  ["a host of its own", ingressOf("baseline", "new", ["b.example", "b.example"]), []],
  ["no host", ingressOf("baseline", "new", [undefined]), []],
  ["a taken host", ingressOf("baseline", "new", ["b.example", undefined, "a.example"]), ["spec.rules[2].host"]],
  ["a taken host, where nothing is guarded", ingressOf("open", "new", ["a.example"]), []],
])("an Ingress with %s", async (_what, object, fields) => {
  const stored = [...cluster, namespaceOf("open"), ingressOf("open", "old", [undefined, "a.example"])];
  const { findings } = await admit(ingressHosts, { object, cluster: stored });
  expect(findings.map(({ field }) => field)).toEqual(fields);
});
