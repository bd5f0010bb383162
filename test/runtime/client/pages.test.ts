import { expect, test } from "vitest";
import { Client, inBackground } from "../../../runtime/client/client.ts";
import { Transport } from "../../../runtime/client/transport.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";

const MiB = 1024 * 1024;

/** Lists objects of these sizes from a server that, like the API server, limits a page only by count. */
async function listed(sizes: number[], options = {}) {
  const seen = { calls: 0, bytes: 0, largestPage: 0, names: [] as number[], pages: [] as number[] };
  async function* page(from: number, to: number) {
    const metadata = { resourceVersion: "1", continue: to < sizes.length ? String(to) : undefined };
    yield Buffer.from(`{"metadata":${JSON.stringify(metadata)},"items":[`);
    for (let n = from; n < to; n++) {
      seen.bytes += sizes[n]!;
      yield Buffer.from(`${n > from ? "," : ""}{"metadata":{"name":"${n}"},"text":"${"-".repeat(sizes[n]!)}"}`);
    }
    yield Buffer.from("]}");
  }
  const transport: any = {
    json: (call: any, maxBytes: number) => Transport.prototype.json.call(transport, call, maxBytes),
    async open({ query }: any) {
      seen.calls++;
      const from = Number(query.continue ?? 0);
      return page(from, Math.min(sizes.length, from + Number(query.limit)));
    },
  };
  for await (const { items } of new Client(transport, "test").pages(kinds.Pod, {}, undefined, options)) {
    const names = items.map(({ metadata }) => Number(metadata.name));
    seen.largestPage = Math.max(seen.largestPage, sum(names.map((n) => sizes[n]!)));
    seen.pages.push(names.length);
    seen.names.push(...names);
  }
  return seen;
}

const sum = (numbers: number[]) => numbers.reduce((total, n) => total + n, 0);
const times = (count: number, bytes: number) => Array.from({ length: count }, () => bytes);

test.each([
  ["2,000 small objects", times(2000, 2000), 4],
  ["500 of 200 kB", times(500, 200_000), 80],
  ["89 of 1.4 MB", times(89, 1_400_000), 100],
  ["a few large ones among small", [...times(700, 100), ...times(10, 1_400_000), ...times(2000, 100)], 40],
])("%s come whole, in pages of at most 4 MiB", async (_name, sizes, mostCalls) => {
  const { names, largestPage, calls, bytes } = await listed(sizes);
  expect(names).toEqual(sizes.map((_, n) => n));
  expect(largestPage).toBeLessThanOrEqual(4 * MiB);
  expect(calls).toBeLessThanOrEqual(mostCalls);
  expect(bytes - sum(sizes)).toBeLessThanOrEqual(32 * MiB);
});

test.each([
  [2000, 65],
  [50_000, 3],
  [1_400_000, 1],
])("in the background, objects of %i bytes soon come at most %i to a page", async (bytes, most) => {
  const sizes = times(Math.min(1000, Math.floor((30 * MiB) / bytes)), bytes);
  const { names, pages } = await listed(sizes, inBackground);
  expect(names).toEqual(sizes.map((_, n) => n));
  expect(Math.max(...pages.slice(1))).toBe(most);
});

test("an object larger than a page comes alone", async () => {
  expect(await listed([10, 5 * MiB, 10])).toMatchObject({ names: [0, 1, 2], largestPage: 5 * MiB });
});
