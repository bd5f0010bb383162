// A user's operator that works on one shard. Never edit this folder to make a test pass: users cannot edit theirs.
import { defineController, defineHandler, kinds, runCli } from "kube-gatehouse";

const controller = defineController(kinds.ConfigMap, {
  name: "shard",
  scope: { labels: { matchLabels: { shard: "a" } } },
  finalizer: { name: "shards.example/release", cleanUp() {} },
  reconcile() {},
});

const handlerFor = (tier: string) =>
  defineHandler(kinds.ConfigMap, {
    objectSelector: { matchLabels: { tier } },
    matchConditions: [{ name: `not-${tier}`, expression: `object.metadata.name != "${tier}"` }],
    rules: [{ id: "shard/any", description: "Admits everything.", check() {} }],
  });

process.exitCode = await runCli({
  name: "shards",
  flags: { tier: { description: "the tier that is reviewed", default: "gold" } },
  configure: ({ flags }) => ({ controllers: [controller], handlers: [handlerFor(flags.tier)] }),
});
