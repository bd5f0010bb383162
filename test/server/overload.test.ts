import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { nextTurn } from "../../runtime/base/timing.ts";
import { InFlight } from "../../server/in-flight.ts";
import { readBody } from "../../server/review-body.ts";
import { senderOf, unknownSender } from "../../server/sender.ts";

const sender = (request: object) => senderOf(Buffer.from(JSON.stringify({ kind: "AdmissionReview", request })));
const userInfo = (username: string) => ({ userInfo: { username, groups: [] } });

test.for([
  { case: "a user", request: userInfo("ann"), expected: "ann" },
  { case: "a name with a quote", request: userInfo('a"b'), expected: 'a\\"b' },
  { case: "a ServiceAccount", request: userInfo("system:serviceaccount:ci:n1"), expected: "system:serviceaccount:ci:" },
  { case: "a user forged in the object", request: { ...userInfo("ann"), object: userInfo("bob") }, expected: "ann" },
  { case: "a forgery and no user", request: { userInfo: {}, object: userInfo("bob") }, expected: unknownSender },
  { case: "the object first", request: { oldObject: userInfo("bob"), ...userInfo("ann") }, expected: unknownSender },
  { case: "a very long name", request: { name: "n".repeat(5000), ...userInfo("ann") }, expected: unknownSender },
])("the sender of a review with $case", ({ request, expected }) => expect(sender(request)).toBe(expected));

test("nothing in an object's name or namespace changes the sender", () => {
  const piece = fc.constantFrom('"', "\\", "userInfo", '":{"username":"', "bob", '"object":', "object", ":", ",", "é");
  const text = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(""));
  const holds = (name: string, namespace: string) => sender({ name, namespace, ...userInfo("ann") }) === "ann";
  fc.assert(fc.property(text, text, holds), { seed: 1, numRuns: 2000 });
});

test.for([
  { case: "one flood of small reviews", senders: 1, bytes: 1, taken: [128] },
  { case: "two floods", senders: 2, bytes: 1, taken: [86, 85] },
  { case: "one flood of large reviews", senders: 1, bytes: 6000, taken: [3] },
  { case: "three floods of large reviews", senders: 3, bytes: 3000, taken: [3, 3, 2] },
])("$case leaves room for a newcomer", ({ senders, bytes, taken }) => {
  const inFlight = new InFlight({ reviews: 256, bytes: 32_000 });
  const counts = taken.map(() => 0);
  for (let count = 0; count < 900; count++) if (inFlight.enter(`${count % senders}`, bytes)) counts[count % senders]!++;
  expect([counts, inFlight.enter("newcomer", 7000)]).toEqual([taken, true]);
});

test("the limits hold for any number of senders, and a place that is left can be taken again", () => {
  const inFlight = new InFlight({ reviews: 2, bytes: 10 });
  const enter = (...reviews: [string, number][]) => reviews.map(([name, bytes]) => inFlight.enter(name, bytes));
  expect(enter(["a", 10], ["b", 1], ["b", 0], ["c", 0])).toEqual([true, false, true, false]);
  inFlight.leave("a", 10);
  expect(enter(["c", 11], ["c", 10])).toEqual([false, true]);
});

test.for([
  { case: "empty", chunks: [], accepts: true, events: ["head 0", "body 0"] },
  { case: "short, in pieces", chunks: [10, 20], accepts: true, events: ["head 30", "body 30"] },
  { case: "long", chunks: [3000, 3000, 3000], accepts: true, events: ["head 6000", "body 9000"] },
  { case: "long and refused", chunks: [3000, 3000, 9000], accepts: false, events: ["head 6000"] },
  { case: "short and refused", chunks: [10], accepts: false, events: ["head 10"] },
  { case: "too large", chunks: [5000, 5001, 1], accepts: true, events: ["head 5000", "too large"] },
])("a body that is $case is read to its end", async ({ chunks, accepts, events }) => {
  const [request, seen] = [new PassThrough(), [] as string[]];
  readBody(request, 10_000, {
    accepts: (head) => (seen.push(`head ${head.length}`), accepts),
    tooLarge: () => void seen.push("too large"),
    receive: (body) => void seen.push(`body ${body.length}`),
  });
  for (const size of chunks) request.write(Buffer.alloc(size));
  request.end();
  await nextTurn();
  expect([seen, request.readableEnded]).toEqual([events, true]);
});
