// The public API. Whatever is listed here is supported in every later release.

export { ApiError } from "./runtime/client/api-error.ts";
export { isAbridged } from "./runtime/kube/abridged.ts";
export { kinds } from "./runtime/kube/builtin-kinds.ts";
export type { Source } from "./runtime/kube/scope.ts";
export type { Cluster } from "./runtime/cache/cluster.ts";
export { parseJson, sameJson } from "./runtime/base/json.ts";
export type { Condition } from "./runtime/kube/condition.ts";
export { defineKind, defineSpoke, manifestOf, type Kind, type ObjectOf } from "./runtime/kube/kind.ts";
export { mergePatch } from "./runtime/base/merge-patch.ts";
export { isLabelValue, isObjectName } from "./runtime/kube/names.ts";
export { defineWatcher, type Watcher } from "./runtime/cache/object-watcher.ts";
export type { KubeObject, ObjectRef } from "./runtime/kube/object.ts";
export { defineIndex, type Reader } from "./runtime/kube/reader.ts";
export { schema, type Infer } from "./runtime/kube/schema.ts";
export type { Access, UserInfo } from "./runtime/kube/permissions.ts";
export { subresourceOf, type Subresources } from "./runtime/kube/subresources.ts";
export { matchesSelector, selectorProblems, type LabelSelector } from "./runtime/kube/selector.ts";

export type { Finding } from "./runtime/admission/finding.ts";
export { defineHandler, rulesOf, type Handler, type HandlerSpec } from "./runtime/admission/handler.ts";
export { containersOf, definePodHandlers } from "./runtime/admission/pod-handlers.ts";
export { requesterCan } from "./runtime/admission/requester.ts";
export { giveWay } from "./runtime/admission/turns.ts";
export type {
  AdmissionRequest,
  Fault,
  Faults,
  Limits,
  Mutation,
  Rule,
  RuleInfo,
  RuleSet,
  UniqueKey,
} from "./runtime/admission/rule.ts";

export { ownerReference } from "./runtime/reconcile/children.ts";
export { setCondition } from "./runtime/reconcile/conditions.ts";
export {
  defineController,
  defineTrigger,
  type Controller,
  type PassContext,
  type ReconcileContext,
  type ReconcileResult,
} from "./runtime/reconcile/controller.ts";
export { when, type Predicate } from "./runtime/reconcile/predicates.ts";

export { loadCel } from "./runtime/cel/load.ts";
export { Unknown } from "./runtime/cel/unknown.ts";

export type { Logger } from "./runtime/telemetry/logger.ts";
export type { Metrics } from "./runtime/telemetry/metrics.ts";
export { parseDuration } from "./runtime/base/duration.ts";
export { nameList } from "./runtime/base/text.ts";

export { defineOperator, type Attachment, type Operator } from "./runtime/operator/operator.ts";
export type { Diagnosis, DoctorCheck } from "./runtime/operator/doctor-check.ts";
export type { StartOptions } from "./runtime/operator/options.ts";
export { start, type RunningOperator } from "./server/lifecycle/start.ts";
export { runCli } from "./cli/run-cli.ts";

// These appear in what the functions above return. A program that emits declarations does not compile without them.
export type { Builtin } from "./runtime/kube/builtin-kinds.ts";
export type { Described, Spoke } from "./runtime/kube/kind.ts";
export type { IndexMatch } from "./runtime/kube/reader.ts";
export type { Trigger } from "./runtime/reconcile/controller.ts";
export type { Flag } from "./runtime/operator/operator.ts";
