import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, runInProcess } from "../run-command.ts";
import { gatehouse } from "../../support/built-operator.ts";
import { configuration } from "../../support/objects.ts";

const ours = JSON.stringify(configuration("c"));
const foreign = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "m" } });
const taking = (path: string) => ({ "team/kustomization.yaml": `resources: [${path}]` });

test.each<[string, Record<string, string>, string | undefined]>([
  ["a base outside the folder", { ...taking("../lib"), "lib/c.yaml": ours }, "must be built"],
  ["a hidden file", { ...taking(".c.yaml"), "team/.c.yaml": ours }, "must be built"],
  ["a remote base", taking("https://git.example/base"), "must be built"],
  ["a Kustomization that cannot be parsed", taking("["), "must be built"],
  ["a folder with nothing of ours", {}, undefined],
  ["a variable for a kind", { "team/c.yaml": ours.replace("Configuration", "${KIND}") }, "${KIND}, a variable"],
  ["a variable for a version", { "team/c.yaml": ours.replace(/terraform[^"]+/, "${API}") }, "${API}, a variable"],
])("whether %s is unchecked", async (_title, files, message) => {
  const team = join(folderWith({ "team/m.yaml": foreign, ...files }), "team");
  const { stdout } = await runInProcess(gatehouse, ["check", team, "-o", "json", "--fail-on=unchecked"]);
  const unchecked = JSON.parse(stdout).findings.filter(({ severity }: any) => severity === "unchecked");
  expect(unchecked).toMatchObject(message ? [{ message: expect.stringContaining(message) }] : []);
});
