// Compiles only while today's types are compatible with the release's. types.test.ts compiles it.
import type * as New from "kube-gatehouse";
import type * as NewTesting from "kube-gatehouse/testing";
import type { TString } from "typebox";
import type * as Old from "./fixtures/types/index.ts";
import type * as OldTesting from "./fixtures/types/runtime/testing/index.ts";
import type { Breaks, EarlierOverload } from "./type-breaks.ts";

// Arguments for the generic types.
type Fields = { text: TString };
type Note = {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: { text: string };
  status?: { size: number };
};

type InValues = [
  Breaks<Omit<typeof Old, "defineOperator">, typeof New, "index", "out">,
  // This function gives back the user's own operator, whose methods only the library calls.
  Breaks<Parameters<typeof Old.defineOperator>, Parameters<typeof New.defineOperator>, "defineOperator", "in">,
  Breaks<typeof OldTesting, typeof NewTesting, "testing", "out">,
  Breaks<EarlierOverload<typeof Old.defineKind>, EarlierOverload<typeof New.defineKind>, "defineKind", "out">,
];

// Users write values of the types marked "in", and are given those marked "out".
type InTypes = [
  Breaks<Old.Condition, New.Condition, "Condition", "in">,
  Breaks<Old.Fault, New.Fault, "Fault", "in">,
  Breaks<Old.Flag, New.Flag, "Flag", "in">,
  Breaks<Old.KubeObject, New.KubeObject, "KubeObject", "in">,
  Breaks<Old.LabelSelector, New.LabelSelector, "LabelSelector", "in">,
  Breaks<Old.Mutation<Note>, New.Mutation<Note>, "Mutation", "in">,
  Breaks<Old.ObjectRef, New.ObjectRef, "ObjectRef", "in">,
  Breaks<Old.Operator, New.Operator, "Operator", "in">,
  Breaks<Old.Predicate<Note>, New.Predicate<Note>, "Predicate", "in">,
  Breaks<Old.ReconcileResult, New.ReconcileResult, "ReconcileResult", "in">,
  Breaks<Old.Rule<Note>, New.Rule<Note>, "Rule", "in">,
  Breaks<Old.Source, New.Source, "Source", "in">,
  Breaks<Old.StartOptions, New.StartOptions, "StartOptions", "in">,
  Breaks<Old.ApiError, New.ApiError, "ApiError", "out">,
  Breaks<Old.Builtin<Note>, New.Builtin<Note>, "Builtin", "out">,
  Breaks<Old.Cluster, New.Cluster, "Cluster", "out">,
  Breaks<Old.Condition, New.Condition, "Condition", "out">,
  Breaks<Old.Controller, New.Controller, "Controller", "out">,
  Breaks<Old.Described<Fields>, New.Described<Fields>, "Described", "out">,
  Breaks<Old.Handler<Note>, New.Handler<Note>, "Handler", "out">,
  Breaks<Old.IndexMatch<Note>, New.IndexMatch<Note>, "IndexMatch", "out">,
  Breaks<Old.Infer<Fields["text"]>, New.Infer<Fields["text"]>, "Infer", "out">,
  Breaks<Old.Kind<Note>, New.Kind<Note>, "Kind", "out">,
  Breaks<Old.KubeObject, New.KubeObject, "KubeObject", "out">,
  Breaks<Old.Logger, New.Logger, "Logger", "out">,
  Breaks<Old.Metrics, New.Metrics, "Metrics", "out">,
  Breaks<Old.ObjectOf<Old.Kind<Note>>, New.ObjectOf<New.Kind<Note>>, "ObjectOf", "out">,
  Breaks<Old.PassContext, New.PassContext, "PassContext", "out">,
  Breaks<Old.Reader, New.Reader, "Reader", "out">,
  Breaks<Old.ReconcileContext<Note>, New.ReconcileContext<Note>, "ReconcileContext", "out">,
  Breaks<Old.RunningOperator, New.RunningOperator, "RunningOperator", "out">,
  Breaks<Old.Spoke<Note>, New.Spoke<Note>, "Spoke", "out">,
  Breaks<Old.Trigger, New.Trigger, "Trigger", "out">,
  Breaks<Old.Watcher, New.Watcher, "Watcher", "out">,
  Breaks<OldTesting.Admission<Note>, NewTesting.Admission<Note>, "Admission", "in">,
  Breaks<OldTesting.ControlPlaneOptions, NewTesting.ControlPlaneOptions, "ControlPlaneOptions", "in">,
  Breaks<OldTesting.ControlPlane, NewTesting.ControlPlane, "ControlPlane", "out">,
  Breaks<OldTesting.Verdict<Note>, NewTesting.Verdict<Note>, "Verdict", "out">,
];

type Break = [...InValues, ...InTypes][number];

// With any break, the compiler's error on this line lists them all.
export const isCompatible: [Break] extends [never] ? true : `break: ${Break}` = true;
