import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { folderWith, runBuilt, runInProcess } from "../cli/run-command.ts";
import { gatehouse } from "../support/built-operator.ts";

const folder = "examples/guardrails";
const files = Object.fromEntries(
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => path.endsWith(".yaml"))
    .map((path) => [path, readFileSync(join(folder, path), "utf8")]),
);
const policies = Object.keys(files).filter((path) => /^[^./]+\.yaml$/.test(path));

test("every example passes its Test, in which each rule refuses something", async () => {
  expect(await runBuilt(["test", folder])).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^\d+ passed, 0 failed\.\n$/),
    stderr: "",
  });
  expect((await runBuilt(["check", ...policies.map((file) => join(folder, file)), "--complete"])).code).toBe(0);
});

const rules = policies.flatMap((file) => {
  const { rules = [], planRules = [] } = parse(files[file]!).spec;
  return [...rules, ...planRules].flatMap(({ name }) =>
    ["true", "false"].map((constant) => ({ file, name, constant })),
  );
});

test.for(rules)("$file fails its Test when $name is $constant", async ({ file, name, constant }) => {
  const guardrail = parse(files[file]!);
  const { rules = [], planRules = [] } = guardrail.spec;
  const rule = [...rules, ...planRules].find((one) => one.name === name);
  // A rule that is always false refuses by what it selects.
  const expected = rule.expression === constant ? 0 : 1;
  rule.expression = constant;
  const copy = folderWith({ ...files, [file]: stringify(guardrail) });
  expect((await runInProcess(gatehouse, ["test", join(copy, file.replace(".yaml", ".test.yaml"))])).code).toBe(
    expected,
  );
});

test("the Test that the Guardrails page opens with passes", async () => {
  const [guardrail, suite] = [...readFileSync("docs/guardrails.md", "utf8").matchAll(/```yaml\n(.*?)```/gs)].map(
    ([, text]) => text!,
  );
  const { stdout } = await runInProcess(gatehouse, [
    "test",
    folderWith({ "regions.yaml": guardrail!, "test.yaml": suite! }),
  ]);
  expect(stdout).toBe("1 passed, 0 failed.\n");
});

test("the README's plan is refused as it shows", async () => {
  const [, command, shown] = /\$ node dist\/main\.js (check .*--plan .*)\n(.*)\n…/.exec(
    readFileSync("README.md", "utf8"),
  )!;
  expect(await runBuilt(command!.split(" "))).toMatchObject({ code: 1, stdout: expect.stringContaining(shown!) });
});

test("a denial by an expression that fails is shown, and does not count as the rule refusing", async () => {
  const misspelt = files["regions.yaml"]!.replace("variables.region in", "variables.regoin in");
  const suite = parse(files["regions.test.yaml"]!, { merge: true });
  suite.spec.cases.shift();
  const copy = folderWith({ ...files, "regions.yaml": misspelt, "regions.test.yaml": stringify(suite) });
  const { stdout } = await runInProcess(gatehouse, ["test", join(copy, "regions.test.yaml")]);
  expect(stdout).toMatch(
    /variable regoin is not set.*\n1 passed.*\nNo case made these refuse: guardrail\/regions\/offered/,
  );
});
