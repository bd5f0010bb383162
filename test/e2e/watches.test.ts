import { readFile, writeFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import https from "node:https";
import { afterAll, beforeAll, describe, expect, test, type TestContext } from "vitest";
import { kinds } from "kube-gatehouse";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { pause } from "../../runtime/base/timing.ts";
import { Caches } from "../../runtime/cache/caches.ts";
import { Client } from "../../runtime/client/client.ts";
import { loadCredentials } from "../../runtime/client/credentials.ts";
import { Transport } from "../../runtime/client/transport.ts";
import { MetricsRegistry } from "../../runtime/telemetry/metrics.ts";
import { acmeSite } from "../support/acme-site.ts";
import { eventually } from "../support/eventually.ts";
import { recordedLog } from "../support/recorded-log.ts";
import { metricValue } from "../support/service-process.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

const status = (code: number, reason: string) => ({ kind: "Status", code, reason, message: reason });
const gone = { type: "ERROR", object: status(410, "Expired") };
const refuse =
  (code: number, reason: string, headers = {}) =>
  (response: ServerResponse) =>
    void response.writeHead(code, headers).end(JSON.stringify(status(code, reason)));
const expiries = {
  "a status": refuse(410, "Expired"),
  "an event": (response: ServerResponse) => void response.end(`${JSON.stringify(gone)}\n`),
};

/** A cache of one namespace's ConfigMaps, behind a proxy. */
async function watched(context: TestContext) {
  const site = await acmeSite(plane, context);
  const proxy = await site.proxy();
  const metrics = new MetricsRegistry();
  async function open() {
    const transport = new Transport(await loadCredentials(proxy.kubeconfig), 10);
    const client = new Client(transport, "test");
    const caches = new Caches(client, recordedLog().log, metrics);
    context.onTestFinished(() => caches.stop().then(() => transport.close()));
    const cache = caches.open({ kind: kinds.ConfigMap, namespace: site.name });
    const shows = (...names: string[]) =>
      eventually(() => {
        expect(cache.store.list().map(({ metadata }) => metadata.name)).toEqual(names);
        expect(cache.current).toBe(true);
      });
    return { client, cache, shows };
  }
  const restarts = async () => metricValue(await metrics.scrape(), "gatehouse_watch_restarts_total");
  const lists = () => proxy.requests.filter(({ isWatch }) => !isWatch).length;
  return { site, proxy, open, restarts, lists };
}

describe.concurrent("a cache", () => {
  test.for(Object.entries(expiries))("lists once after 410 as %s, and sees deletes", async ([, expire], context) => {
    const { site, proxy, open, lists } = await watched(context);
    await Promise.all([site.setValue("deleted", ""), site.setValue("kept", "")]);
    const { cache, shows } = await open();
    await shows("deleted", "kept");
    const changes: string[] = [];
    cache.subscribe(({ old, object }) => changes.push(`${old?.metadata.name} > ${object?.metadata.name}`));
    proxy.silenceWatches();
    await plane.cluster.delete(kinds.ConfigMap, site.ref("deleted"));
    await site.setValue("new", "");
    proxy.intercept = ({ isWatch }, response) => {
      if (isWatch) [proxy.intercept] = [undefined, expire(response)];
      return isWatch;
    };
    proxy.resetWatches();
    await shows("kept", "new");
    expect(changes).toEqual(["deleted > undefined", "undefined > new"]);
    expect(lists()).toBe(2);
  });

  test("resumes after a reset without listing, and misses nothing", async (context) => {
    const { site, proxy, open, lists, restarts } = await watched(context);
    const { shows } = await open();
    await shows();
    proxy.silenceWatches();
    await site.setValue("missed", "");
    proxy.resetWatches();
    await shows("missed");
    expect([lists(), await restarts()]).toEqual([1, 1]);
  });

  const faults = {
    "a reset": (response: ServerResponse) => void response.destroy(),
    "429": refuse(429, "TooManyRequests"),
    "500": refuse(500, "InternalError"),
    "403": refuse(403, "Forbidden"),
    "a body that is not JSON": (response: ServerResponse) => void response.end("<html>\n"),
    "an empty answer": (response: ServerResponse) => void response.end(),
    "410 as a status": expiries["a status"],
    "410 as an event": expiries["an event"],
  };
  const cases = Object.entries(faults).flatMap(([name, fail]) =>
    ["list", "watch"].map((verb) => ({ name, fail, verb })),
  );

  test.for(cases)("backs off from $name on every $verb, and recovers", async ({ fail, verb }, context) => {
    const { site, proxy, open, restarts } = await watched(context);
    proxy.intercept = ({ isWatch }, response) => isWatch === (verb === "watch") && !fail(response);
    const began = performance.now();
    const { cache, shows } = await open();
    await eventually(async () => expect(await restarts()).toBeGreaterThanOrEqual(3));
    // Two waits lie between three failures. A slow machine only makes them longer.
    expect(performance.now() - began).toBeGreaterThan(0.75 * (250 + 500));
    expect(proxy.requests.length).toBeLessThanOrEqual(4 * ((await restarts()) + 1));
    await eventually(() => expect(cache.current).toBe(false));
    await site.setValue("later", "");
    proxy.intercept = undefined;
    await shows("later");
  });

  test.for(["list", "watch"])("waits as long as Retry-After asks on a %s", async (verb, context) => {
    const { proxy, open } = await watched(context);
    const times: number[] = [];
    proxy.intercept = ({ isWatch }, response) => {
      if (isWatch !== (verb === "watch") || times.push(performance.now()) > 3) return false;
      return !refuse(429, "TooManyRequests", { "retry-after": "1" })(response);
    };
    await (await open()).shows();
    expect(times.slice(1).map((time, index) => time - times[index]! > 950)).toEqual([true, true, true]);
  });

  test("keeps backing off when each list is slow and each watch expires at once", async (context) => {
    const { proxy, open } = await watched(context);
    const [expired, listed]: number[][] = [[], []];
    proxy.intercept = ({ isWatch }, response) => {
      (isWatch ? expired : listed)!.push(performance.now());
      if (isWatch) expiries["an event"](response);
      else setTimeout(() => response.end('{"metadata":{"resourceVersion":"1"},"items":[]}'), 1050);
      return true;
    };
    await open();
    await eventually(() => expect(listed).toHaveLength(4));
    expect(listed![3]! - expired![2]!).toBeGreaterThan(700);
  });
});

describe.concurrent("credentials", () => {
  async function editKubeconfig(path: string, edit: (config: any) => void) {
    const config = JSON.parse(await readFile(path, "utf8"));
    edit(config);
    await writeFile(path, JSON.stringify(config));
  }
  async function tokenOf(namespace: string, name: string) {
    await plane.cluster.create(kinds.ServiceAccount, { metadata: { namespace, name } });
    const binding = ["--clusterrole=cluster-admin", `--serviceaccount=${namespace}:${name}`];
    await plane.kubectl(["create", "rolebinding", name, "-n", namespace, ...binding]);
    return (await plane.kubectl(["create", "token", name, "-n", namespace])).stdout;
  }

  test("a replaced token file is used by calls and watches, with no restart", async (context) => {
    const { site, proxy, open } = await watched(context);
    const tokenFile = `${proxy.kubeconfig}.token`;
    await writeFile(tokenFile, await tokenOf(site.name, "first"));
    await editKubeconfig(proxy.kubeconfig, (config) => (config.users[0].user = { tokenFile }));
    const { client, shows } = await open();
    await shows();

    await plane.cluster.delete(kinds.ServiceAccount, site.ref("first"));
    // Vitest would charge a failed `rejects` to whichever concurrent test began last.
    const statusOfList = () => client.list(kinds.ConfigMap, { namespace: site.name }).catch(({ status }) => status);
    await eventually(async () => expect(await statusOfList()).toBe(401));
    proxy.resetWatches();
    await site.setValue("later", "");
    await writeFile(tokenFile, await tokenOf(site.name, "second"));
    await shows("later");
    expect(await client.list(kinds.ConfigMap, { namespace: site.name })).toHaveLength(1);
  });

  test.for(["context", "server"])("a 401 never moves us to a kubeconfig's new %s", async (changed, context) => {
    const { site, proxy, open } = await watched(context);
    const other = await site.proxy();
    let user: object | undefined;
    await editKubeconfig(
      proxy.kubeconfig,
      (config) => ([user, config.users[0].user] = [config.users[0].user, { token: "expired" }]),
    );
    const { client } = await open();
    const [{ cluster }] = JSON.parse(await readFile(other.kubeconfig, "utf8")).clusters;
    await editKubeconfig(proxy.kubeconfig, (config) => {
      config.users[0].user = user;
      if (changed === "server") return void (config.clusters[0].cluster = cluster);
      config.clusters.push({ name: "other", cluster });
      config.contexts.push({ name: "other", context: { cluster: "other", user: "admin" } });
      config["current-context"] = "other";
    });
    const outcome = await client.list(kinds.ConfigMap, { namespace: site.name }).catch(({ reason }) => reason);
    expect([outcome, other.requests]).toEqual([changed === "context" ? [] : "Unauthorized", []]);
  });
});

describe.concurrent("an operator", () => {
  test("makes 1,000 live lookups over at most 10 connections", async (context) => {
    const site = await acmeSite(plane, context);
    const proxy = await site.proxy();
    const replica = await site.replica({ kubeconfig: proxy.kubeconfig, lookups: "live", controllers: [] });
    const agent = new https.Agent({ keepAlive: true, maxSockets: 40 });
    context.onTestFinished(() => agent.destroy());
    const sockets = new Set();
    proxy.intercept = ({ url }, { socket }) => {
      if (url.includes("/configmaps/source-")) sockets.add(socket);
    };
    const answers = await Promise.all(Array.from({ length: 1000 }, (_, n) => replica.review(`source-${n}`, { agent })));
    expect(answers.filter(({ body }) => body.includes('"allowed":true'))).toHaveLength(1000);
    expect(proxy.requests.filter(({ url }) => url.includes("/configmaps/source-"))).toHaveLength(1000);
    expect(sockets.size).toBeLessThanOrEqual(10);
  });

  test("corrects a state seen only while the watch was down", async (context) => {
    const site = await acmeSite(plane, context);
    const proxy = await site.proxy();
    const replica = await site.replica({ kubeconfig: proxy.kubeconfig });
    await eventually(() => expect(proxy.requests.some(({ url }) => /configmaps\?watch/.test(url))).toBe(true));
    await pause(200);
    proxy.intercept = ({ url }, response) => url.includes("/configmaps?") && !refuse(500, "InternalError")(response);
    proxy.endWatchesWith(gone);
    await eventually(async () =>
      expect(await replica.metric("gatehouse_watch_restarts_total", { resource: "configmaps" })).toBeGreaterThan(2),
    );
    await site.setValue("brief", "here");
    await site.create("brief", "brief");
    await eventually(async () => expect(await site.valueOf("brief")).toBe("here"));
    await plane.cluster.delete(kinds.ConfigMap, site.ref("brief"));
    proxy.intercept = undefined;
    await eventually(async () => expect(await site.valueOf("brief")).toBe("absent"));
  });
});
