import { expect, test } from "vitest";
import { when } from "kube-gatehouse";

const object = (metadata = {}, status = {}): any => ({
  metadata: { name: "a", uid: "u", generation: 1, ...metadata },
  status,
});
const [gold, named] = [when.labelled({ matchLabels: { tier: "gold" } }), when.named("a")];

test.each([
  ["a creation", when.generationChanged, undefined, object(), true],
  ["a deletion", when.generationChanged, object(), undefined, true],
  ["a spec change", when.generationChanged, object(), object({ generation: 2 }), true],
  ["a replacement seen only in a new list", when.generationChanged, object(), object({ uid: "v" }), true],
  ["the start of deletion", when.generationChanged, object(), object({ deletionTimestamp: "now" }), true],
  ["a status write", when.generationChanged, object(), object({}, { ready: true }), false],
  ["a label edit", when.generationChanged, object(), object({ labels: { a: "b" } }), false],
  ["that annotation", when.annotationChanged("x"), object(), object({ annotations: { x: "" } }), true],
  ["another annotation", when.annotationChanged("x"), object(), object({ annotations: { y: "" } }), false],
  ["gaining the label", gold, object(), object({ labels: { tier: "gold" } }), true],
  ["losing the label", gold, object({ labels: { tier: "gold" } }), object(), false],
  ["deletion with the label", gold, object({ labels: { tier: "gold" } }), undefined, true],
  ["and", when.and(named, gold), undefined, object(), false],
  ["or", when.or(named, gold), undefined, object(), true],
  ["not", when.not(named), undefined, object({ name: "b" }), true],
])("%s", (_name, predicate, old, next, passes) => expect(predicate({ old, object: next })).toBe(passes));
