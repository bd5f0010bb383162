import { admit } from "kube-gatehouse/testing";
import { expect, test } from "vitest";
import { handler } from "./handler.ts";

const backup = { metadata: { name: "nightly", namespace: "shop" }, spec: { claim: "data" } };
const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data", namespace: "shop" } };

// Under strict, a lookup that is missing from `reads` fails the test.
test("a Backup of a claim that exists is admitted", async () => {
  expect(await admit(handler, { object: backup, cluster: [claim], strict: true })).toMatchObject({
    allowed: true,
    findings: [],
  });
});

test("a Backup of a missing claim is refused", async () => {
  expect(await admit(handler, { object: backup, cluster: [], strict: true })).toMatchObject({
    allowed: false,
    findings: [{ rule: "backup/claim-exists", field: "spec.claim" }],
  });
});
