import { runCli } from "kube-gatehouse";
import { expect, test } from "vitest";
import { modulePinned } from "./module-pinned.ts";
import { operator } from "./operator.ts";

test.each([
  ["https://git.example.com/bucket.git?ref=v1.2.0", undefined],
  ["https://git.example.com/bucket.git?ref=main", "spec.module"],
  ["https://git.example.com/bucket.git", "spec.module"],
])("the module %s has the fault %s", (module, field) => {
  const source = { host: "git.example.com", path: "bucket", subdirectory: "", ref: "" };
  expect(modulePinned.check({ terraform: { module, source, variables: {}, provider: null } })?.field).toBe(field);
});

test("with all of gatehouse's rules, the Tests in examples/ hold", async () => {
  expect(await runCli(operator, ["test", "examples"])).toBe(0);
});
