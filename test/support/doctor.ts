import { onTestFinished } from "vitest";
import type { Operator } from "kube-gatehouse";
import type { ControlPlane } from "kube-gatehouse/testing";
import { runInProcess } from "../cli/run-command.ts";
import { kubectl, stored } from "./workload.ts";

type Check = { check: string; status: string; message: string; fix: string | null };

/** Runs an operator's doctor. `unwell` has a line for each result that is not fine. */
export async function doctorOf(operator: Operator<any>, kubeconfig: string, ...args: string[]) {
  const { code, stdout, stderr } = await runInProcess(operator, [
    "doctor",
    `--kubeconfig=${kubeconfig}`,
    "-o",
    "json",
    ...args,
  ]);
  if (!stdout) throw new Error(stderr);
  const checks: Check[] = JSON.parse(stdout).checks;
  const unwell = checks
    .filter(({ status }) => status !== "fine")
    .map(({ status, check, message, fix }) => `${status} ${check}: ${message}${fix ? ` Fix: ${fix}` : ""}`);
  return { code, stderr, checks, unwell };
}

/** Changes to a cluster that are undone when the test ends. */
export function breakages(plane: () => ControlPlane, namespace: string) {
  const run = (args: string, object?: object) => kubectl(plane(), args, object);
  const undoWith = (args: string, object: object) =>
    onTestFinished(async () => {
      await run(args, object);
    });
  async function read(what: string) {
    const object = await stored(plane(), `-n ${namespace} ${what}`);
    for (const field of ["uid", "creationTimestamp"]) delete object.metadata[field];
    return object;
  }
  return {
    add: async (object: object) => {
      await run("create -f -", object);
      undoWith("delete --force -f -", object);
    },
    change: async (what: string, edit: (object: any) => unknown) => {
      const before = await read(what);
      // Without a resourceVersion, kubectl replaces whatever is there.
      delete before.metadata.resourceVersion;
      const after = structuredClone(before);
      edit(after);
      await run("replace -f -", after);
      undoWith("replace -f -", before);
    },
    remove: async (what: string) => {
      const before = await read(what);
      delete before.metadata.resourceVersion;
      await run("delete -f -", before);
      undoWith("create -f -", before);
    },
  };
}
