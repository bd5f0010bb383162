import type { Operator } from "kube-gatehouse";
import { stringify } from "yaml";
import { gatehouse } from "../support/built-operator.ts";
import { folderWith, runInProcess } from "./run-command.ts";

// The parts of a small GitOps repository, and the built command run at its root.

export const group = "terraform.appvia.io";
export const yaml = (...objects: object[]) => objects.map((object) => stringify(object)).join("---\n");
export const manifest = (kind: string, metadata: object, spec: object) => {
  return { apiVersion: `${group}/v1alpha1`, kind, metadata, spec };
};
export const namespace = (name: string, labels?: object) => {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
};
export const configuration = (name: string, spec = {}, metadata = {}) =>
  manifest(
    "Configuration",
    { name, ...metadata },
    { module: "https://git.example.test/db.git", providerRef: { name: "main" }, ...spec },
  );
export const provider = (spec = {}) =>
  manifest("Provider", { name: "main" }, { provider: "aws", source: "injected", serviceAccount: "runner", ...spec });
export const policy = (name: string, ...allowed: string[]) =>
  manifest("Policy", { name }, { constraints: { modules: { allowed } } });

const account = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  metadata: { name: "runner", namespace: "terraform-system" },
};
/** All that the rules look up for a Configuration. */
export const platform = yaml(provider(), account, policy("fence", "^https://git\\.example\\.test/"));

export async function runIn(
  files: string | Record<string, string | Buffer>,
  args: string[],
  operator: Operator<any> = gatehouse,
) {
  const before = process.cwd();
  process.chdir(typeof files === "string" ? files : folderWith(files));
  return runInProcess(operator, args).finally(() => process.chdir(before));
}

export async function checkIn(
  files: string | Record<string, string | Buffer>,
  args: string[],
  operator?: Operator<any>,
) {
  const { code, stdout, stderr } = await runIn(files, ["check", "--output=json", ...args], operator);
  const findings: any[] = stdout ? JSON.parse(stdout).findings : [];
  return { code, stderr, findings, brief: findings.map(({ severity, file, rule }) => `${severity} ${file} ${rule}`) };
}
