import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Api } from "../support/api.ts";
import { scenarioFlags, scenarios, type Scenario } from "../support/scenarios.ts";
import { startService, type Service } from "../support/service-process.ts";

let plane: ControlPlane;
let service: Service;
let api: Api;

beforeAll(async () => {
  plane = await startControlPlane();
  service = await startService({ kubeconfig: plane.kubeconfig, args: scenarioFlags });
  api = apiOf(plane);
});
afterEach(() => api.clear());
afterAll(async () => {
  await service.stop();
  await plane.stop();
});

async function send({ op, object }: Scenario) {
  if (op === "CREATE") return api.create(object);
  if (op === "DELETE") return api.delete(object);
  // A controller may write status between the read and the replace.
  for (let attempt = 1; ; attempt++) {
    const { resourceVersion, finalizers } = (await api.get(object)).body.metadata;
    const answer = await api.replace({ ...object, metadata: { finalizers, ...object.metadata, resourceVersion } });
    if (answer.status !== 409 || attempt === 10) return answer;
  }
}

test.each(scenarios)("$id", async (scenario) => {
  const { allowed, field, mentions = [], set = [], warns = [] } = scenario.expect;
  await api.given(...scenario.given);

  const answer = await send(scenario);

  expect(answer.ok, answer.message).toBe(allowed);
  if (!allowed) expect(answer.status).toBe(scenario.op === "DELETE" ? 403 : 422);
  for (const text of field ? [field, ...mentions] : mentions) expect(answer.message).toContain(text);
  for (const { path, value } of set) expect(path.reduce((parent, key) => parent?.[key], answer.body)).toEqual(value);
  // The API server has warnings of its own; ours end with a rule id.
  const rules = answer.warnings.flatMap((warning) => /\[([a-z]+\/[a-z-]+)\]/.exec(warning)?.[1] ?? []);
  expect(answer.warnings.filter((warning) => warning.includes("not checked"))).toEqual([]);
  expect([...new Set(rules)].sort(), answer.warnings.join("\n")).toEqual(warns);
});

test("the service logged no error", () => {
  expect(service.logs.filter(({ level }) => level === "error")).toEqual([]);
});
