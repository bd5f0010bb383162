import { reconcile } from "kube-gatehouse/testing";
import { expect, test } from "vitest";
import { controller } from "./controller.ts";

const backup = { metadata: { name: "nightly", namespace: "shop" }, spec: { claim: "data" } };

test("a Backup gets its ConfigMap, and is Ready", async () => {
  const { children, status, events } = await reconcile(controller, { object: backup, cluster: [], strict: true });

  expect(children).toMatchObject([{ kind: "ConfigMap", metadata: { name: "nightly" }, data: { claim: "data" } }]);
  expect(status).toMatchObject({ conditions: [{ type: "Ready", status: "True" }] });
  expect(events).toMatchObject([{ reason: "Configured" }]);
});
