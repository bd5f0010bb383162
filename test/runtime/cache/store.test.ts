import fc from "fast-check";
import { expect, test } from "vitest";
import { Store } from "../../../runtime/cache/store.ts";
import { byName, keyOf } from "../../../runtime/kube/object.ts";
import { matchesQuery } from "../../../runtime/kube/reader.ts";
import { seeded } from "../../support/arbitraries.ts";

const values = (object: any) => object.tags;
const tagged = (name: string, tags: unknown, namespace?: string): any => ({ metadata: { name, namespace }, tags });

test("after any writes, an index gives what a scan gives", () => {
  const letter = fc.constantFrom("a", "b", "c");
  const write = fc.record({
    name: letter,
    namespace: letter,
    tags: fc.option(fc.array(letter, { maxLength: 3 })),
    ask: letter,
  });
  fc.assert(
    fc.property(fc.array(write, { maxLength: 30 }), (writes) => {
      const [store, plain] = [new Store<any>(), new Map<string, any>()];
      for (const { name, namespace, tags, ask } of writes) {
        const object = tags ? tagged(name, tags, namespace) : undefined;
        store.put({ name, namespace }, object);
        plain.set(keyOf({ name, namespace }), object);
        for (const query of [
          { where: { values, value: ask } },
          { namespace: ask },
          { namespace, where: { values, value: ask } },
        ]) {
          expect(store.list(query)).toEqual(
            [...plain.values()].filter((one) => one && matchesQuery(one, query)).sort(byName),
          );
        }
      }
    }),
    seeded,
  );
});

test("a list is the same array until it changes, and cannot be edited", () => {
  const store = new Store<any>();
  store.put({ name: "a" }, tagged("a", ["x"]));
  const first = store.list();
  expect(store.list()).toBe(first);
  expect(() => first[0].tags.push("y")).toThrow(TypeError);
  store.put({ name: "b" }, tagged("b", []));
  expect(store.list()).not.toBe(first);
});
