import fc from "fast-check";
import { expect, test } from "vitest";
import { answerConversion } from "../../../runtime/admission/conversion.ts";
import { MalformedReview } from "../../../runtime/admission/review.ts";
import { parseJson } from "../../../runtime/base/json.ts";
import type { DefinedKind } from "../../../runtime/kube/kind.ts";
import { conversionReview, timer, Timer } from "../../support/timer-kind.ts";

const answer = (body: unknown): any => parseJson(answerConversion([Timer as unknown as DefinedKind], body));
const inVersion = {
  v1: (seconds: number | bigint) => timer("v1", { seconds }),
  v2: (seconds: number | bigint) => timer("v2", { spec: { seconds } }),
  v3: (seconds: number) => timer("v3", { after: `${seconds}s` }),
};

test("a list in mixed versions comes back in order, in the version asked for", () => {
  const version = fc.constantFrom("v1", "v2", "v3");
  const converts = fc.property(fc.array(fc.tuple(version, fc.nat())), version, (given, desired) => {
    const objects = given.map(([from, seconds]) => inVersion[from](seconds));
    const convertedObjects = given.map(([, seconds]) => inVersion[desired](seconds));
    expect(answer(conversionReview(desired, objects))).toEqual({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "ConversionReview",
      response: { uid: "7", result: { status: "Success" }, convertedObjects },
    });
  });
  fc.assert(converts, { seed: 6 });
});

test("a 64-bit integer is not rounded", () => {
  const { response } = answer(conversionReview("v2", [inVersion.v1(9007199254740993n)]));
  expect(response.convertedObjects).toEqual([inVersion.v2(9007199254740993n)]);
});

test.each([
  ["v2", timer("v3", { after: "soon" }), 'Timer default/tea to acme.example/v2: "soon" is not a number of seconds'],
  ["v2", timer("v9", {}), "Timer has no version acme.example/v9"],
  ["v2", { ...inVersion.v1(1), kind: "Clock" }, "this operator does not convert that kind"],
  ["v2", { ...inVersion.v1(1), apiVersion: "other.example/v1" }, "this operator does not convert that kind"],
])("one object that cannot become %s fails the whole review, and is named (%#)", (desired, object, message) => {
  const { response } = answer(conversionReview(desired, [inVersion.v1(1), object]));
  expect(response).toEqual({ uid: "7", result: { status: "Failure", message: expect.stringContaining(message) } });
});

const good = conversionReview("v2", []);

test.each([
  [null, "the body must be a ConversionReview"],
  [{ ...good, apiVersion: "apiextensions.k8s.io/v1beta1" }, "the body must be a ConversionReview"],
  [{ ...good, kind: "AdmissionReview" }, "the body must be a ConversionReview"],
  [{ ...good, request: [] }, "the review has no request"],
  [{ ...good, request: { ...good.request, uid: "" } }, "request.uid"],
  [{ ...good, request: { ...good.request, desiredAPIVersion: 2 } }, "request.desiredAPIVersion"],
  [conversionReview("v2", {}), "request.objects"],
  [conversionReview("v2", [null]), "request.objects"],
  [conversionReview("v2", [{ ...inVersion.v1(1), metadata: "tea" }]), "request.objects"],
  [conversionReview("v2", [{ ...inVersion.v1(1), kind: { toString: 1 } }]), "request.objects"],
])("malformed review %# is refused", (body, message) => {
  expect(() => answer(body)).toThrow(MalformedReview);
  expect(() => answer(body)).toThrow(message);
});
