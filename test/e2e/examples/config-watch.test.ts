import { afterAll, beforeAll, expect, test } from "vitest";
import { kinds } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { eventually } from "../../support/eventually.ts";
import { runExample, serveExample } from "../../support/example-process.ts";
import { metricValue } from "../../support/service-process.ts";

const namespace = "brokers";
const env = {
  KUBERNETES_NAMESPACE: namespace,
  KUBERNETES_BROKER_CONFIG_SECRET_NAME: "broker",
  KUBERNETES_BROKER_CONFIG_SECRET_KEY: "config",
  KUBERNETES_OBSERVABILITY_CONFIGMAP_NAME: "observability",
};
const password = "hunter2";
const config = (trigger: string) => `ingest: {user: u, password: ${password}}\ntriggers: {${trigger}: {target: {}}}`;

let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.cluster.create(kinds.Namespace, { metadata: { name: namespace } });
});
afterAll(() => plane.stop());

const setSecret = (text: string, { key = "config", ...other }: Record<string, string> = {}) =>
  plane.cluster.apply(kinds.Secret, { metadata: { namespace, name: "broker", ...other }, data: { [key]: btoa(text) } });
const setLogger = (json: string) =>
  plane.cluster.apply(kinds.ConfigMap, {
    metadata: { namespace, name: "observability" },
    data: json ? { "zap-logger-config": json } : {},
  });

test("it follows its Secret and its ConfigMap, keeps the last good values, and never logs the password", async () => {
  const { logged, lines, metrics, stop } = await serveExample(plane, "config-watch", [], env);
  const loaded = () => logged({ msg: "triggers loaded" }).map(({ triggers }) => triggers.join());
  const untilLogged = (fields: Record<string, unknown>, count = 1) =>
    eventually(() => expect(logged(fields), lines.join("\n")).toHaveLength(count));
  expect(lines).toHaveLength(1);

  await setSecret(config("other-name"), { name: "other" });
  await setSecret(config("other-namespace"), { namespace: "default" });
  await setSecret(config("orders"));
  await eventually(() => expect(loaded()).toEqual(["orders"]));
  expect(lines.slice(1).map((line) => JSON.parse(line).msg)).toEqual(["ingest settings loaded", "triggers loaded"]);
  await plane.cluster.patch(kinds.Secret, { namespace, name: "broker" }, { metadata: { labels: { same: "data" } } });
  await eventually(() => expect(loaded()).toEqual(["orders", "orders"]));

  await setLogger('{"level": "debug"}');
  await untilLogged({ logLevel: "debug" });
  await setLogger('{"level": "loud"}');
  await untilLogged({ level: "error", kind: "ConfigMap" });
  await setSecret("");
  await untilLogged({ level: "debug", msg: "the broker configuration is empty" });

  await setSecret(`ingest: {password: "${password}`);
  await untilLogged({ level: "error", kind: "Secret" }, 1);
  await setSecret(config("moved"), { key: "elsewhere" });
  await untilLogged({ level: "error", error: "the Secret has no key config" });
  await plane.cluster.delete(kinds.Secret, { namespace, name: "broker" });
  await untilLogged({ level: "error", kind: "Secret", msg: "deleted; the last good value stays in force" });
  expect(metricValue(await metrics(), "broker_triggers")).toBe(1);
  expect(metricValue(await metrics(), "gatehouse_cache_objects", { resource: "secrets" })).toBe(0);

  await setLogger("");
  await untilLogged({ logLevel: "info" });
  await setSecret(config("refunds"));
  await eventually(() => expect(loaded()).toEqual(["orders", "orders", "refunds"]));
  expect(await stop()).toBe(0);
  expect(lines.join("\n")).not.toContain(password);

  const restarted = await serveExample(plane, "config-watch", [], env);
  expect(restarted.logged({ msg: "triggers loaded" })).toMatchObject([{ triggers: ["refunds"] }]);
});

test.each([
  ["KUBERNETES_NAMESPACE", "", "check --namespace"],
  ["KUBERNETES_BROKER_CONFIG_SECRET_KEY", "", "set --secret-key or KUBERNETES_BROKER_CONFIG_SECRET_KEY"],
  ["KUBERNETES_BROKER_CONFIG_SECRET_NAME", "brokers/broker", 'cannot watch a Secret named "brokers/broker"'],
])("%s=%s is refused", async (name, value, message) => {
  await expect(runExample(["config-watch", "serve"], { ...env, [name]: value })).rejects.toThrow(message);
});
