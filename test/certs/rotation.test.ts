import { X509Certificate } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { bundleOf, fromSecretData, nextStep, toSecretData } from "../../certs/rotation.ts";
import type { RotationInputs, Step, TrustState } from "../../certs/rotation.ts";
import { certificatesIn, covers, hostsOf, trusts } from "../../certs/x509.ts";

const day = 86_400_000;
const issued = Date.parse("2030-01-01T00:00:00Z");
const after = (days: number) => issued + days * day;
const hosts = ["acme.system.svc"];
const [ca, otherCa, expiredCa] = [
  await issueCa("acme", issued),
  await issueCa("acme", issued),
  await issueCa("acme", after(-4000)),
];
const [leaf, otherLeaf] = [await issueLeaf(ca, hosts, issued), await issueLeaf(otherCa, hosts, issued)];
const steady = { ca, leaf };
const adding = { ...steady, nextCa: otherCa };
const retiring = { ...steady, previousCa: otherCa.cert };
const renewedOn = async (days: number) => ({ ca, leaf: await issueLeaf(ca, hosts, after(days)) });
const garbage = { cert: "garbage", key: "garbage" };

test.each<[string, TrustState, Partial<RotationInputs>, Step | undefined]>([
  ["no Secret", fromSecretData(), {}, "create"],
  ["an empty Secret", fromSecretData({}), {}, "create"],
  ["an unreadable CA", { ca: garbage, leaf }, {}, "create"],
  ["a CA with another's key", { ca: { ...ca, key: otherCa.key }, leaf }, {}, "create"],
  ["a leaf in the CA's place", { ca: leaf, leaf }, {}, "create"],
  ["an expired CA", steady, { now: after(3651) }, "create"],
  ["a CA from a clock that ran ahead", steady, { now: after(-1) }, "create"],
  ["a fresh Secret", steady, {}, undefined],
  ["a fresh Secret, seen by a clock 59 minutes behind", steady, { now: issued - 59 * 60_000 }, undefined],
  ["a leaf of 59 days", steady, { now: after(59) }, undefined],
  ["a leaf of 60 days", steady, { now: after(60) }, "renew-leaf"],
  ["an expired leaf", steady, { now: after(91) }, "renew-leaf"],
  ["a leaf from a clock that ran ahead", await renewedOn(30), {}, "renew-leaf"],
  ["an unreadable leaf", { ca, leaf: garbage }, {}, "renew-leaf"],
  ["a leaf with another's key", { ca, leaf: { ...leaf, key: otherLeaf.key } }, {}, "renew-leaf"],
  ["a leaf of another CA", { ca, leaf: otherLeaf }, {}, "renew-leaf"],
  ["a new host", steady, { hosts: [...hosts, "127.0.0.1"] }, "renew-leaf"],
  ["a request for a leaf", steady, { requested: "leaf" }, "renew-leaf"],
  ["a request for a CA", steady, { requested: "ca" }, "add-ca"],
  ["an unknown request", steady, { requested: "true" }, undefined],
  ["a CA with over a third of its life left", await renewedOn(2433), { now: after(2433) }, undefined],
  ["a CA with under a third left", await renewedOn(2434), { now: after(2434) }, "add-ca"],
  ["a new CA that has not spread", adding, { settled: false }, undefined],
  ["a new CA that has spread", adding, {}, "switch-leaf"],
  ["a second request during a rotation", adding, { settled: false, requested: "ca" }, undefined],
  ["an old leaf during a rotation", adding, { settled: false, now: after(70) }, "renew-leaf"],
  ["an unreadable new CA", { ...steady, nextCa: garbage }, {}, "add-ca"],
  ["an expired new CA", { ...steady, nextCa: expiredCa }, {}, "add-ca"],
  ["a new leaf that has not spread", retiring, { settled: false }, undefined],
  ["a new leaf that has spread", retiring, {}, "drop-ca"],
  ["a request while the old CA is retired", retiring, { requested: "ca" }, "drop-ca"],
])("the step after %s", (_name, state, given, step) => {
  expect(nextStep(state, { now: issued, hosts, requested: undefined, settled: true, ...given })).toBe(step);
});

test.each<[string, TrustState, boolean[]]>([
  ["at rest", steady, [true, false]],
  ["while a CA is added", adding, [true, true]],
  ["while a CA is retired", retiring, [true, true]],
  ["with an unreadable old CA", { ...steady, previousCa: otherCa.cert.slice(0, 90) }, [true, false]],
])("the bundle %s", (_name, state, trusted) => {
  expect([leaf, otherLeaf].map(({ cert }) => trusts(bundleOf(state), cert))).toEqual(trusted);
  expect(bundleOf(state)).not.toContain("PRIVATE KEY");
});

// The keys are spelt out, so that renaming one in the source fails here.
test.each([
  ["at rest", steady, {}],
  ["while a CA is added", adding, { "next-ca.crt": btoa(otherCa.cert), "next-ca.key": btoa(otherCa.key) }],
  ["while a CA is retired", retiring, { "previous-ca.crt": btoa(otherCa.cert) }],
])("a Secret stored %s opens whole, and is left as it is", (_name, state, more) => {
  const stored = {
    "tls.crt": btoa(leaf.cert),
    "tls.key": btoa(leaf.key),
    "ca.crt": btoa(ca.cert),
    "ca.key": btoa(ca.key),
    ...more,
  };
  const opened = fromSecretData(stored);
  expect(opened).toEqual(state);
  expect(nextStep(opened, { now: issued, hosts, requested: undefined, settled: false })).toBeUndefined();
  expect(toSecretData(opened)).toEqual(stored);
});

test("whatever bytes replace a key of the Secret, a repair is chosen and the rest can be stored again", () => {
  const key = fc.constantFrom("tls.crt", "tls.key", "ca.crt", "ca.key", "next-ca.crt", "next-ca.key");
  const property = fc.property(key, fc.uint8Array({ minLength: 1 }), (name, bytes) => {
    const data = { ...toSecretData(adding), [name]: Buffer.from(bytes).toString("base64") };
    const step = nextStep(fromSecretData(data), { now: issued, hosts, requested: undefined, settled: true });
    expect(step).toBe({ tls: "renew-leaf", ca: "create", "next-ca": "add-ca" }[name.slice(0, -4)]);
    expect(toSecretData(fromSecretData(data))).toEqual(data);
  });
  fc.assert(property, { seed: 4, numRuns: 60 });
});

test.each(["acme.system.svc", "127.0.0.1", "::1"])("a leaf for %s covers it, and so does its renewal", async (host) => {
  const first = new X509Certificate((await issueLeaf(ca, [host], issued)).cert);
  const renewed = new X509Certificate((await issueLeaf(ca, hostsOf(first), issued)).cert);
  expect([covers(first, host), covers(renewed, host), covers(renewed, "other.svc")]).toEqual([true, true, false]);
});

test("300 leaves in a row have serial numbers that Go accepts, and verify", async () => {
  for (let count = 0; count < 300; count++) {
    const { cert } = await issueLeaf(ca, hosts, issued);
    expect(certificatesIn(cert)[0]?.serialNumber).toMatch(/^[0-9A-F]{2,40}$/);
    expect(trusts(ca.cert, cert)).toBe(true);
  }
});
