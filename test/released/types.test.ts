import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test, vi } from "vitest";
import { folderWith } from "../cli/run-command.ts";
import { compile } from "./user-project.ts";

vi.setConfig({ testTimeout: 120_000 });

const snapshot = "test/released/fixtures/types";
type Edit = [file: string, from: string, to: string];

/** The compiler's errors when the declarations in `types`, with these edits, are compared with the release's. */
function errorsAgainst(types: string, edits: Edit[] = []) {
  const folder = folderWith({});
  cpSync(types, join(folder, "types"), { recursive: true });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  for (const [file, from, to] of edits) {
    const path = join(folder, "types", `${file}.d.ts`);
    expect(readFileSync(path, "utf8")).toContain(from);
    writeFileSync(path, readFileSync(path, "utf8").replace(from, to));
  }
  const paths = {
    "kube-gatehouse": ["./types/index.d.ts"],
    "kube-gatehouse/testing": ["./types/runtime/testing/index.d.ts"],
  };
  const options = { noEmit: true, noErrorTruncation: true, allowImportingTsExtensions: true, paths };
  return compile(folder, [resolve("test/released/public-types.ts")], options);
}

test("today's public types are compatible with the release's", async () => {
  expect(await errorsAgainst("dist/types")).toBe("");
});

test("the comparison names every type that the release exports", () => {
  const exports = ["index", "runtime/testing/index"]
    .map((file) => readFileSync(`${snapshot}/${file}.d.ts`, "utf8"))
    .join("");
  const names = exports.match(/(?<=[{,] (type )?)[A-Z]\w+/g)!;
  const compared = readFileSync("test/released/public-types.ts", "utf8");
  expect(names).toHaveLength(36);
  expect(names.filter((name) => !compared.includes(`"${name}", `))).toEqual([]);
});

test("additions and wider parameters pass the comparison", async () => {
  const additions: Edit[] = [
    ["index", "export { runCli }", 'export { keyOf } from "./runtime/kube/object.ts";\nexport { runCli }'],
    ["server/options", "kubeconfig?: string;", "kubeconfig?: string | string[]; context?: string;"],
    ["runtime/admission/handler", "enabled?: boolean;", "enabled?: boolean; ratchet?: boolean;"],
    ["runtime/admission/handler", "dryRun: boolean;", "dryRun: boolean; uid: string;"],
    ["runtime/admission/handler", "    field: string;", "    field: string; code?: number;"],
    ["runtime/reconcile/controller", "signal: AbortSignal;", "signal: AbortSignal; attempt: number;"],
    [
      "runtime/kube/cluster",
      "discover(apiVersion: string, kind: string)",
      "ping(): void; discover(apiVersion: string, kind: string, wait?: boolean)",
    ],
  ];
  expect(await errorsAgainst(snapshot, additions)).toBe("");
});

test("the comparison names each break", async () => {
  const breaks: Record<string, Edit> = {
    "index.nameList is gone": ["index", "export { nameList }", "export {}"],
    "StartOptions.tlsCa is gone": ["server/options", "tlsCa?: string;", ""],
    "StartOptions.lookups accepts less": ["server/options", 'lookups?: "cached" | "live"', 'lookups?: "cached"'],
    "Flag accepts less": ["server/operator", "env?: string;", "env: string;"],
    "Rule.check(0).specUnchanged is gone": ["runtime/admission/handler", "specUnchanged: boolean;", ""],
    "index.defineController(1).finalizer.needed is gone": [
      "runtime/reconcile/controller",
      "needed?(object: T): boolean;",
      "",
    ],
    "defineKind(0).columns[].priority is gone": ["runtime/kube/kind", "priority?: number;", ""],
    "index.isObjectName(0) accepts less": ["runtime/kube/names", "isObjectName(text: string", 'isObjectName(text: "a"'],
    "Cluster.discover(1) accepts less": ["runtime/kube/cluster", "kind: string)", 'kind: "Pod")'],
    "Cluster.apply(2) is gone": ["runtime/kube/cluster", ", fieldManager?: string", ""],
    "ControlPlane.kubectl().stdout promises less": [
      "runtime/testing/control-plane",
      "stdout: string",
      "stdout?: string",
    ],
  };
  const errors = await errorsAgainst(snapshot, Object.values(breaks));
  expect(
    Object.keys(breaks).filter((message) => !errors.includes(`"break: ${message}"`)),
    errors,
  ).toEqual([]);
});
