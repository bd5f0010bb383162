import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, type TestContext } from "vitest";
import { kinds, ownerReference, start, type Kind, type RunningOperator } from "kube-gatehouse";
import { startControlPlane } from "kube-gatehouse/testing";
import { AppConfig, WorkloadDefinition } from "../../../examples/app-operator/kinds/oam.ts";
import * as thirdParty from "../../../examples/app-operator/kinds/third-party.ts";
import { appOperator } from "../../../examples/app-operator/operator.ts";
import { Daemon } from "../../../runtime/testing/processes.ts";
import { runInProcess } from "../../cli/run-command.ts";
import { startApiProxy } from "../../support/api-proxy.ts";
import { eventually } from "../../support/eventually.ts";
import { recordedLog } from "../../support/recorded-log.ts";
import { metricValue } from "../../support/service-process.ts";
import { standInCrd } from "../../support/stand-in-crd.ts";

export type World = Awaited<ReturnType<typeof startWorld>>;
export const oam = { "app.oam.dev/name": "shop", "app.oam.dev/component": "web" };
export const containers = [{ name: "web", image: "web:1", ports: [{ containerPort: 8080 }] }];
export const podTemplate = {
  selector: { matchLabels: { run: "web" } },
  template: { metadata: { labels: { run: "web" } }, spec: { containers } },
};
export const refTo = ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, name: metadata.name });

/** A control plane and the operator, which has only the rights in its own RBAC manifests. */
export async function startWorld({ thirdPartyKinds = true } = {}) {
  const plane = await startControlPlane();
  const { cluster } = plane;
  const proxy = await startApiProxy(plane);
  const { log, entries } = recordedLog();
  async function kubectl(args: string[], items?: object[]) {
    const result = await plane.kubectl(args, items && JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    expect(result).toMatchObject({ code: 0 });
    return result.stdout;
  }

  for (const name of ["verrazzano-system", "verrazzano-monitoring", "istio-system"]) {
    await cluster.create(kinds.Namespace, { metadata: { name } });
  }
  const account = { metadata: { namespace: "verrazzano-system", name: "app-operator" } };
  await cluster.create(kinds.ServiceAccount, account);
  const { stdout: rbac } = await runInProcess(appOperator, ["manifests", "rbac"]);
  expect(await plane.kubectl(["apply", "--validate=false", "-f", "-"], rbac)).toMatchObject({ code: 0 });
  const config = JSON.parse(readFileSync(proxy.kubeconfig, "utf8"));
  config.users[0].user.token = (await kubectl(["create", "token", "app-operator", "-n", "verrazzano-system"])).trim();
  writeFileSync(proxy.kubeconfig, JSON.stringify(config));

  async function installThirdPartyKinds() {
    const all = Object.values(thirdParty);
    const crds = all
      .filter((kind) => kind !== thirdParty.DomainV9)
      .map(({ group, kind, plural }) =>
        standInCrd({
          group,
          kind,
          plural,
          versions: all.filter((other) => other.kind === kind).map(({ version }) => version),
        }),
      );
    await kubectl(["create", "--validate=false", "-f", "-"], crds);
    await eventually(() => Promise.all(all.map((kind) => cluster.list(kind))));
  }
  if (thirdPartyKinds) await installThirdPartyKinds();

  let running: RunningOperator;
  async function serve() {
    const flags = { "fluentd-image": "fluentd:1", "cluster-name": "east" };
    running = await start(appOperator, { ...(await plane.startOptions()), kubeconfig: proxy.kubeconfig, flags, log });
  }
  await serve();
  for (const [name, children] of Object.entries({
    "verrazzanohelidonworkloads.oam.verrazzano.io": [kinds.Deployment, kinds.Service],
    "deployments.apps": [kinds.Deployment],
    "coherences.coherence.oracle.com": [kinds.StatefulSet, kinds.Service],
  })) {
    const childResourceKinds = children.map(({ apiVersion, kind }) => ({ apiVersion, kind }));
    await cluster.create(WorkloadDefinition, { metadata: { name }, spec: { childResourceKinds } });
  }

  const metrics = async () => (await fetch(`http://127.0.0.1:${running.ports.metrics}/metrics`)).text();
  const untilIdle = () =>
    eventually(async () => {
      // Long enough for a pass that lost a race to have run again.
      const writes = proxy.writes().length;
      await sleep(300);
      const text = await metrics();
      expect(metricValue(text, "controller_runtime_reconcile_total", { controller: "namespace" })).toBeGreaterThan(0);
      expect(metricValue(text, "workqueue_depth") + metricValue(text, "controller_runtime_active_workers")).toBe(0);
      expect(proxy.writes()).toHaveLength(writes);
    });

  /** Shorthands for the objects of one namespace. */
  function inside(namespace?: string) {
    const get = (kind: Kind<any>, name: string): Promise<any> => cluster.get(kind, { namespace, name });
    const create = (kind: Kind<any>, name: string, { metadata, ...fields }: any = {}): Promise<any> =>
      cluster.create(kind, { metadata: { namespace, name, ...metadata }, ...fields });
    const patch = (kind: Kind<any>, name: string, body: any): Promise<any> =>
      cluster.patch(kind, { namespace, name }, body, { subresource: body.status && "status" });
    const until = (kind: Kind<any>, name: string, shape: object = {}): Promise<any> =>
      eventually(async () => {
        const object = await get(kind, name);
        expect(object, `${kind.kind} ${name}`).toMatchObject({ kind: kind.kind, ...shape });
        return object;
      });
    const remove = (kind: Kind<any>, name: string) => cluster.delete(kind, { namespace, name });
    const untilGone = (kind: Kind<any>, name: string) =>
      eventually(async () => expect(await get(kind, name)).toBeUndefined(), 60_000);
    return {
      get,
      create,
      patch,
      until,
      remove,
      untilGone,
      names: async (kind: Kind<any>) => (await cluster.list(kind, { namespace })).map(({ metadata }) => metadata.name),
      annotate: (kind: Kind<any>, name: string, annotations: object) =>
        patch(kind, name, { metadata: { annotations } }),
      untilSynced: (kind: Kind<any>, name: string) =>
        until(kind, name, { status: { conditions: [{ type: "Synced", status: "True", reason: "ReconcileSuccess" }] } }),
      untilFailing: (kind: Kind<any>, name: string, text: string) =>
        until(kind, name, { status: { conditions: [{ status: "False", message: expect.stringContaining(text) }] } }),
      async expectComesBack(kind: Kind<any>, name: string) {
        const { metadata, spec, data } = await until(kind, name);
        await remove(kind, name);
        const back = await until(kind, name);
        expect(back.metadata.uid).not.toBe(metadata.uid);
        return { before: spec ?? data, after: back.spec ?? back.data };
      },
      /** Does the OAM runtime's part: returns the metadata that it would give the application's workload and traits. */
      async application(...traits: string[]) {
        const components = [{ componentName: "web", traits: traits.map((kind) => ({ trait: { kind } })) }];
        const app = await create(AppConfig, "shop", { spec: { components } });
        return { labels: oam, ownerReferences: [ownerReference(app)] };
      },
    };
  }

  let collector: Daemon | undefined;
  return {
    /** Call it once every CRD is installed: a running collector looks for new kinds only every 30 s. */
    collectGarbage(skip: TestContext["skip"]) {
      skip(!plane.binaries.controllerManager, "kube-controller-manager is not among the binaries");
      const args = ["--secure-port=0", "--leader-elect=false", "--controllers=garbage-collector-controller"];
      collector = new Daemon(
        plane.binaries.controllerManager!,
        [`--kubeconfig=${plane.kubeconfig}`, ...args],
        dirname(plane.kubeconfig),
      );
    },
    plane,
    proxy,
    logs: entries,
    metrics,
    inside,
    installThirdPartyKinds,
    untilIdle,
    async namespace(name: string, labels?: Record<string, string>) {
      await cluster.create(kinds.Namespace, { metadata: { name, labels } });
      return inside(name);
    },
    untilWarning: (namespace: string, text: string) =>
      eventually(async () => expect(await kubectl(["get", "events", "-n", namespace, "-o", "json"])).toContain(text)),
    /** A new process passes over everything, and remembers nothing of earlier passes. */
    async expectSecondPassWritesNothing(...controllers: string[]) {
      await untilIdle();
      await running.stop();
      proxy.requests.length = 0;
      await serve();
      await eventually(async () => {
        const text = await metrics();
        for (const controller of controllers) {
          expect(metricValue(text, "controller_runtime_reconcile_total", { controller })).toBeGreaterThan(0);
        }
      });
      await untilIdle();
      expect(proxy.writes()).toEqual([]);
    },
    async stop() {
      await running.stop();
      proxy.close();
      await collector?.stop();
      await plane.stop();
    },
  };
}
