import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { SmiController, smiKinds } from "../../../examples/smi/sdk.ts";
import { eventually } from "../../support/eventually.ts";
import { serveExample } from "../../support/example-process.ts";
import { recordedLog } from "../../support/recorded-log.ts";

let plane: ControlPlane;
beforeAll(async () => void (plane = await startControlPlane()));
afterAll(() => plane.stop());

async function kubectl(args: string[], items?: object[]) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const { code, stdout, stderr } = await plane.kubectl(args, input);
  expect(code, stderr).toBe(0);
  return args.includes("-ojson") ? JSON.parse(stdout) : undefined;
}

const subject = (name: string, port?: number) => ({ kind: "ServiceAccount", name, port });
const ported = { destination: subject("shop", 8080), sources: [subject("web", 1)] };
const rules = [{ kind: "HTTPRouteGroup", name: "shop", matches: ["home"] }];
const split = (a: unknown, b: unknown) => ({
  service: "shop",
  backends: [a, b].map((weight, at) => ({ service: `shop-${at}`, weight })),
});
const matched = { spec: { ...split(3, 1), matches: [{ kind: "HTTPRouteGroup", name: "shop" }] } };
const home = { name: "home", methods: ["GET"], pathRegex: "/" };
const headed = { matches: [{ ...home, headers: { "x-canary": "1" } }] };
const ports = { spec: { matches: { name: "dns", ports: [53] } } };

/** The fields of one object in each version, from v1alpha1 up. */
const fieldsByKind = {
  TrafficTarget: [{ ...ported, specs: rules }, { spec: { ...ported, rules } }, { spec: { destination: subject("a") } }],
  TrafficSplit: [{ spec: split(1, "500m") }, { spec: {} }, matched, matched],
  HTTPRouteGroup: [{ matches: [home] }, headed, { spec: headed }, { spec: headed }],
  TCPRoute: [{}, {}, { spec: {} }, ports],
  UDPRoute: [undefined, undefined, undefined, ports],
};
const samples = Object.entries(fieldsByKind).flatMap(([kind, versions]) =>
  versions.flatMap((fields, at) => {
    const { group, plural } = smiKinds[kind as keyof typeof smiKinds];
    const name = `v1alpha${at + 1}`;
    const object = { apiVersion: `${group}/${name}`, kind, metadata: { name }, ...fields };
    return fields ? [{ object, resource: `${plural}.${name}.${group}` }] : [];
  }),
);

test("kubectl reads and writes every version, and nothing is lost", async () => {
  const example = await serveExample(plane, "smi");
  const objects = samples.map(({ object }) => object);
  await kubectl(["apply", "-f", "-"], objects);
  await eventually(async () => {
    const { items } = await kubectl(["get", "tt,ts,htr,tr,ur", "-ojson"]);
    expect(items.map(({ metadata }: any) => metadata.finalizers)).toEqual(
      items.map(({ kind }: any) => [`${kind.toLowerCase()}.finalizers.smi-controller`]),
    );
  });

  // Every object is read, edited and written back whole through every version of its kind.
  const { items: views } = await kubectl(["get", samples.map(({ resource }) => resource).join(), "-ojson"]);
  expect(views).toHaveLength(3 * 3 + 3 * 4 * 4 + 1);
  for (const { apiVersion, metadata } of views) {
    metadata.labels = { through: apiVersion.split("/")[1] };
    delete metadata.resourceVersion;
  }
  await kubectl(["replace", "-f", "-"], views);

  const { items: after } = await kubectl(["get", "-f", "-", "-ojson"], objects);
  expect(after.map((object: any) => ({ ...object, metadata: { name: object.metadata.name } }))).toEqual(objects);
  expect(after.filter(({ metadata }: any) => !metadata.labels?.through)).toEqual([]);

  const twoToOne = split(1000, 500).backends;
  expect((await kubectl(["get", "ts", "v1alpha1", "-ojson"])).spec.backends).toEqual(twoToOne);
  expect(example.logged({ msg: "splitting traffic", key: "default/v1alpha1" })[0]?.["backends"]).toEqual(twoToOne);

  const huge = { ...samples[3]!.object, metadata: { name: "huge" }, spec: split("1e99", 1) };
  const refused = await plane.kubectl(["create", "-f", "-"], JSON.stringify(huge));
  expect(refused.stderr).toContain("spec.backends[0].weight: 1e99 is too large");

  await kubectl(["delete", "-f", "-"], objects);
  expect(example.logged({ msg: "no longer splitting traffic" }).length).toBeGreaterThanOrEqual(4);
  expect(example.logged({ level: "info", msg: "no deleteUDPRoute callback is registered" })).not.toEqual([]);
  expect(example.logged({ level: "error" })).toEqual([]);
  expect(await example.stop()).toBe(0);
});

test("callbacks are retried, a failed clean-up keeps the finalizer, and the consumer's checks are served", async () => {
  const { UDPRoute } = smiKinds;
  const metadata = { namespace: "default", name: "dns" };
  const finalizers = ["udproute.finalizers.smi-controller"];
  const [upserts, deletes]: [any[], any[]] = [[], []];
  const smi = new SmiController({ readyChecks: { mesh: () => Promise.reject(new Error("no proxies yet")) } });
  smi.register({
    upsertUDPRoute(route) {
      if (upserts.push(route) === 1) throw new Error("busy");
      return upserts.length === 2 ? { requeueAfterMs: 10 } : undefined;
    },
    deleteUDPRoute(route) {
      deletes.push(route);
      throw new Error("still in use");
    },
  });
  const options = await plane.startOptions();
  await smi.start({ ...options, log: recordedLog().log });
  onTestFinished(() => smi.stop());
  const ready = () => fetch(`http://127.0.0.1:${options.healthPort}/readyz`);
  expect(await (await ready()).text()).toBe("mesh: no proxies yet\n");

  await plane.cluster.create(UDPRoute, { metadata, ...ports });
  await eventually(() => expect(upserts.length).toBeGreaterThanOrEqual(3));
  expect(upserts[0].metadata.finalizers).toEqual(finalizers);

  await plane.cluster.delete(UDPRoute, metadata);
  await eventually(() => expect(deletes.length).toBeGreaterThanOrEqual(2));
  expect(deletes[0]).toMatchObject(ports);
  expect((await plane.cluster.get(UDPRoute, metadata))?.metadata.finalizers).toEqual(finalizers);

  smi.register({});
  await eventually(async () => expect(await plane.cluster.get(UDPRoute, metadata)).toBeUndefined());
  await Promise.all([smi.stop(), smi.stop()]);
  await expect(ready()).rejects.toThrow("fetch failed");
});
