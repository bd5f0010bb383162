import { expect, test } from "vitest";
import { VersionLists } from "../../../runtime/client/version-lists.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";

// Each step is the cluster's resourceVersion at one read, which object b has too.
test.each([
  ["a quiet cluster is asked only for its resourceVersion", [5, 5, 5, 5], "list list ask ask"],
  ["a change is seen at once", [5, 5, 5, 6, 6, 6], "list list ask ask list list ask"],
  ["a busy cluster is never asked in vain", [5, 6, 7, 8], "list list list list"],
])("%s", async (_name, steps, expected) => {
  const lists = new VersionLists();
  const calls: string[] = [];
  for (const resourceVersion of steps.map(String)) {
    const items = [{ metadata: { name: "a", resourceVersion: "1" } }, { metadata: { name: "b", resourceVersion } }];
    const client: any = {
      listVersion: async () => (calls.push("ask"), resourceVersion),
      pages: () => (calls.push("list"), [{ metadata: { resourceVersion }, items }]),
    };
    const versions = await lists.read("key", client, kinds.Namespace, {});
    expect(Object.fromEntries(versions)).toEqual({ a: "1", b: resourceVersion });
  }
  expect(calls.join(" ")).toBe(expected);
});
