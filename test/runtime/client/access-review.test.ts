import { expect, test } from "vitest";
import { isAllowed } from "../../../runtime/client/access-review.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";

const answerTo = (status: object) =>
  isAllowed(
    { call: async () => ({ status }) } as any,
    { username: "dev", groups: [] },
    { verb: "get", kind: kinds.Pod },
  );

test.each([
  [{ allowed: false }, false],
  [{ allowed: true, evaluationError: "the webhook is down" }, true],
  [{ allowed: false, denied: true, evaluationError: "the webhook is down" }, false],
])("the status %j answers %s", async (status, expected) => expect(await answerTo(status)).toBe(expected));

test("an authorizer's failure is no refusal", () =>
  expect(answerTo({ allowed: false, evaluationError: "the webhook is down" })).rejects.toThrow(
    "could not tell whether the requester may get pods: the webhook is down",
  ));
