import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { compiledProject } from "../support/compiled-project.ts";

test("the library page's files compile, and their tests pass", async () => {
  const blocks = [...readFileSync("docs/library.md", "utf8").matchAll(/^```ts\n\/\/ ([\w.]+\.ts)\n(.*?)^```/gms)];
  const folder = await compiledProject(Object.fromEntries(blocks.map(([, name, text]) => [name!, text!])));
  const { stdout } = await promisify(execFile)(process.execPath, ["--test-reporter=tap", "site.test.js"], {
    cwd: folder,
  });
  expect(stdout).toMatch(/^# pass 3\n# fail 0$/m);
});

test("an inline object is checked against its kind", async () => {
  const wrong = [
    'kind: "ConfigMap", dta: {}',
    'kind: "ConfigMap", data: { a: 1 }',
    'kind: "Service", data: {}',
    'kind: "Deployment", spec: { replica: 1 }',
    'kind: "Deployment", spec: { template: { spec: { containers: [{ name: "a", imag: "b" }] } } }',
  ];
  // Each call is on one line, which the directive above it covers.
  const calls = (fields: string) => {
    const list = `[other, { apiVersion: "v1", metadata, ${fields} }]`;
    return [
      `await setChildren(${list});`,
      `await admit(handler, { object: { metadata }, cluster: ${list} });`,
      `await reconcile(controller, { object: { metadata }, cluster: ${list} });`,
    ];
  };
  const folder = await compiledProject(
    {
      "inline.ts": `
      import { defineController, defineHandler, kinds, type KubeObject, type ReconcileContext } from "kube-gatehouse";
      import { admit, reconcile } from "kube-gatehouse/testing";
      declare const other: KubeObject;
      declare const setChildren: ReconcileContext<KubeObject>["setChildren"];
      const metadata = { name: "a" };
      const handler = defineHandler(kinds.Pod, {});
      const controller = defineController(kinds.Pod, { name: "pod", reconcile() {} });
      ${['kind: "Secret", stringData: { a: "b" }', 'kind: "Deployment", spec: { replicas: 1 }'].flatMap(calls).join("\n")}
      ${wrong
        .flatMap(calls)
        .map((call) => `// @ts-expect-error\n${call}`)
        .join("\n")}

      const loose = { apiVersion: "v1", kind: "ConfigMap" as const, metadata, data: 1 };
      await setChildren([loose]);
      export const controllers = [controller];
      controllers.push(defineController(kinds.Node, { name: "node", reconcile() {} }));
      export const stubs: (typeof setChildren)[] = [async (_children: readonly KubeObject[]) => {}, async (children) => void children.length];`,
    },
    { declaration: true },
  );
  expect(readFileSync(`${folder}/inline.d.ts`, "utf8")).toContain('import("kube-gatehouse").Controller[]');
});
