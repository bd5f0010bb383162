import { once } from "node:events";
import http from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createLogger } from "../../runtime/telemetry/logger.ts";
import { MetricsRegistry } from "../../runtime/telemetry/metrics.ts";
import { webhookApp } from "../../server/app.ts";
import { metricValue } from "../support/service-process.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterEach(() => void vi.useRealTimers());

/** An app, and one kept-alive connection to it. Each look at the caller takes the next of `looks`. */
async function serve(...looks: (() => Promise<string | undefined>)[]) {
  const [metrics, stopping] = [new MetricsRegistry(), new AbortController().signal];
  const checkCaller = () => looks.shift()!();
  const app = webhookApp({ maxInFlight: 8, stopping, log: createLogger("silent"), metrics, checkCaller });
  app.post("/", async () => "verdict");
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => (agent.destroy(), app.close()));
  async function status() {
    const request = http.request(url, { method: "POST", agent, headers: { "content-type": "application/json" } });
    const [response] = await once(request.end("{}"), "response");
    await response.toArray();
    return response.statusCode;
  }
  const count = async (result: string) =>
    metricValue(await metrics.scrape(), "gatehouse_caller_checks_total", { result });
  return {
    status,
    count,
    untilLooked: async (left: number) => {
      while (looks.length > left) await nextTurn();
    },
  };
}

const [accept, refuse] = [async () => undefined, async () => "it is a tenant"];

test("a connection is looked at once, however many reviews it carries", async () => {
  const { status, count } = await serve(accept, refuse);
  expect([await status(), await status(), await status()]).toEqual([200, 200, 200]);
  expect([await count("accepted"), await count("refused")]).toEqual([1, 0]);
});

test("a refusal ends the connection, and the next one is looked at afresh", async () => {
  const { status, count } = await serve(refuse, accept);
  expect([await status(), await status(), await count("refused")]).toEqual([403, 200, 1]);
});

test("a lookup that fails turns nobody away", async () => {
  const { status, count } = await serve(() => Promise.reject(new Error("forbidden")));
  expect([await status(), await count("failed")]).toEqual([200, 1]);
});

test("a slow lookup is waited for one second, and its late refusal still counts", async () => {
  let answer = (_refusal: string) => {};
  const { status, untilLooked } = await serve(() => new Promise((resolve) => (answer = resolve)));
  const first = status();
  await untilLooked(0);
  vi.advanceTimersByTime(1000);
  expect(await first).toBe(200);
  answer("it is a tenant");
  expect(await status()).toBe(403);
});

test("a Pod that connected before its status showed its address is found by a second look", async () => {
  const { status } = await serve(accept, refuse);
  expect(await status()).toBe(200);
  vi.advanceTimersByTime(15_000);
  expect(await status()).toBe(403);
});
