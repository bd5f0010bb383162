import { randomUUID } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { expect, type TestContext } from "vitest";
import { defineController, defineHandler, defineKind, defineTrigger, kinds, schema, start, when } from "kube-gatehouse";
import type { Operator, StartOptions } from "kube-gatehouse";
import type { ControlPlane } from "kube-gatehouse/testing";
import { ValidatingWebhooks } from "../../runtime/kube/system-kinds.ts";
import { startApiProxy } from "./api-proxy.ts";
import { eventually } from "./eventually.ts";
import { recordedLog } from "./recorded-log.ts";
import { metricValue } from "./service-process.ts";

/**
 * A small operator with a name, a namespace and an API group of its own, so that tests can share a control plane.
 * A Backup's status copies the value of the ConfigMap that it names.
 */
export async function acmeSite(
  plane: ControlPlane,
  { onTestFinished }: Pick<TestContext, "onTestFinished">,
  matching: { timeoutSeconds?: number } = {},
) {
  const name = `acme-${randomUUID().slice(0, 8)}`;
  const { cluster } = plane;
  const ref = (object: string) => ({ namespace: name, name: object });
  const names = { group: `${name}.example`, version: "v1", kind: "Backup", plural: "backups" } as const;
  const fields = {
    spec: schema.object({ source: schema.string() }),
    status: schema.optional(schema.object({ value: schema.optional(schema.string()) })),
  };
  const Backup = defineKind({ ...names, scope: "Namespaced", fields });
  const sources = { kind: kinds.ConfigMap, namespace: name };
  /** Set `hold` to keep reviews in flight. */
  const hooks = { hold: undefined as Promise<void> | undefined, held: 0 };
  const refusing = (id: string, source: string, alwaysEnforced = false) => ({
    id,
    description: `The source is not "${source}".`,
    alwaysEnforced,
    check: ({ object }: any) => (object.spec.source === source ? { field: "spec.source", message: "no" } : undefined),
  });
  const handler = defineHandler(Backup, {
    ...matching,
    reads: [sources],
    rules: [
      refusing("backup/named", ""),
      refusing("backup/not-secret", "secret"),
      refusing("backup/parsable", "(", true),
      {
        id: "backup/source-unlocked",
        description: "The source is not locked.",
        async check({ object }, reader) {
          if (hooks.hold) hooks.held++;
          await hooks.hold;
          const source = await reader.get(kinds.ConfigMap, ref(object.spec.source));
          return source?.data?.["locked"] ? { field: "spec.source", message: "is locked" } : undefined;
        },
      },
    ],
    mutations: [
      {
        id: "backup/label",
        description: "Labels it.",
        mutate: ({ object }) => void (object.metadata.labels = { ...object.metadata.labels, seen: "true" }),
      },
    ],
  });
  const controller = defineController(Backup, {
    name: "backup",
    filter: when.generationChanged,
    triggers: [defineTrigger(kinds.ConfigMap, { namespace: name, affects: ({ metadata }) => [metadata] })],
    async reconcile({ spec }, { cluster: reader, updateStatus }) {
      await updateStatus({ value: (await reader.get(kinds.ConfigMap, ref(spec.source)))?.data?.["value"] ?? "absent" });
    },
  });
  const operator: Operator = { name, defaultNamespace: name, handlers: [handler], controllers: [controller] };
  await cluster.create(kinds.Namespace, { metadata: { name } });

  async function replica(given: StartOptions = {}, parts: Partial<Operator> = {}) {
    const { log, entries } = recordedLog();
    const options = { ...(await plane.startOptions()), log, ...given };
    const running = await start({ ...operator, ...parts }, options);
    onTestFinished(() => running.stop());
    const page = (port: number, path: string) => fetch(`http://127.0.0.1:${port}${path}`);
    return {
      ...running,
      options,
      logs: entries,
      messages: () => entries.map(({ msg }) => msg as string),
      probe: async (path: string) => (await page(options.healthPort, path)).status,
      metric: async (metric: string, labels?: Record<string, string>) =>
        metricValue(await (await page(options.metricsPort, "/metrics")).text(), metric, labels),
      review: (source: string, more?: { agent?: https.Agent; padding?: string; username?: string }) =>
        review(options.webhooksPort, source, more),
    };
  }

  /** Sends a review as the API server would. */
  function review(
    port: number,
    source: string,
    { agent = undefined as https.Agent | undefined, padding = "", username = "test" } = {},
  ) {
    const { group, version, kind, plural } = names;
    const object = { apiVersion: Backup.apiVersion, kind, metadata: ref("direct"), spec: { source } };
    const about = { kind: { group, version, kind }, resource: { group, version, resource: plural }, ...ref("direct") };
    const request = { uid: "1", ...about, operation: "CREATE", dryRun: true, userInfo: { username }, object };
    const body = JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request }) + padding;
    const url = `https://127.0.0.1:${port}/validate/${group}/${plural}?timeout=30s`;
    const options = { method: "POST", agent: agent ?? false, headers: { "content-type": "application/json" } };
    return new Promise<{ status: number; headers: IncomingHttpHeaders; body: string }>((resolve, reject) => {
      const outgoing = https.request(url, { ...options, rejectUnauthorized: false }, (answer) => {
        text(answer).then((got) => resolve({ status: answer.statusCode!, headers: answer.headers, body: got }), reject);
      });
      outgoing.on("error", reject).end(body);
    });
  }

  return {
    name,
    names,
    fields,
    Backup,
    operator,
    hooks,
    ref,
    replica,
    async proxy() {
      const proxy = await startApiProxy(plane);
      onTestFinished(() => proxy.close());
      return proxy;
    },
    /** The controller follows a source only for a Backup of the same name. */
    create: (source = "data", backup: string = randomUUID()) =>
      cluster.create(Backup, { metadata: ref(backup), spec: { source } }),
    /** The API server learns of a new webhook a moment after it is stored. */
    untilGuarded: () =>
      eventually(async () => {
        const answer = await cluster
          .create(Backup, { metadata: ref(randomUUID()), spec: { source: "" } })
          .catch(String);
        expect(answer).toEqual(expect.stringContaining("[backup/named]"));
      }),
    setValue: (source: string, value: string) =>
      cluster.apply(kinds.ConfigMap, { metadata: ref(source), data: { value } }),
    valueOf: async (source: string) => (await cluster.get(Backup, ref(source)))?.status?.value,
    configuration: async () => (await cluster.get(ValidatingWebhooks, { name }))!,
    editConfiguration: (...edits: object[]) => cluster.patch(ValidatingWebhooks, { name }, edits, { type: "json" }),
  };
}

export type AcmeSite = Awaited<ReturnType<typeof acmeSite>>;
export type Replica = Awaited<ReturnType<AcmeSite["replica"]>>;
