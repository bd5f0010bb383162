import type { Kind } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Source } from "../kube/scope.ts";
import { excludingNamespaces, type Match } from "./match.ts";
import { hasSameSpec, isWellTyped } from "./request.ts";
import type { Mutation, Operation, Rule, RuleInfo, UniqueKey } from "./rule.ts";
import { uniquenessRule } from "./unique-key.ts";

/** The rules and mutations of one kind. */
export interface HandlerSpec<T> {
  rules?: readonly Rule<T>[];
  /** Run in order, before the rules. */
  mutations?: readonly Mutation<T>[];
  unique?: readonly UniqueKey<T>[];
  /** What rules and mutations look up. Each gets a cache, and a place in the RBAC rules. */
  reads?: readonly Source[];
  /** The group in its routes and webhook names. By default the kind's own, or `core`. */
  group?: string;
  /** Namespaces whose objects the API server does not send for review. */
  skipNamespaces?: readonly string[];
  /**
   * Whether an update whose JSON differs outside `metadata` still means the same, as when a Go controller drops empty
   * fields. It decides `specUnchanged`. The objects have the declared types, but may lack required fields.
   */
  sameSpec?(object: T, oldObject: T): boolean;
}

/** A declared handler, for an operator's `handlers`. */
export interface Handler<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  /** @internal */
  readonly plan: HandlerPlan;
}

export interface HandlerPlan {
  /** Everything declared, enabled or not. */
  documented: readonly RuleInfo[];
  rules: Readonly<Record<Operation, readonly Rule[]>>;
  mutations: readonly Mutation[];
  unique: readonly UniqueKey[];
  reads: readonly Source[];
  match: Match;
  group: string;
  sameSpec: (object: KubeObject, oldObject: KubeObject) => boolean;
}

const allOperations = ["create", "update", "delete"] as const;

/**
 * Declares the admission rules of a kind. Its routes, webhook entries, caches and RBAC rules follow from this.
 * @example
 * const backups = defineHandler(Backup, {
 *   reads: [kinds.PersistentVolumeClaim],
 *   rules: [{
 *     id: "backup/claim-exists",
 *     description: "The claim to back up exists.",
 *     async check({ object: { metadata, spec } }, cluster) {
 *       if (await cluster.get(kinds.PersistentVolumeClaim, { namespace: metadata.namespace, name: spec.claim })) return;
 *       return { field: "spec.claim", message: `no claim named ${spec.claim}` };
 *     },
 *   }],
 * });
 */
export function defineHandler<T extends KubeObject>(kind: Kind<T>, spec: HandlerSpec<NoInfer<T>>): Handler<T> {
  const { mutations = [], unique = [], reads = [], ...declared } = spec as unknown as HandlerSpec<KubeObject>;
  const all = [...(declared.rules ?? []), ...unique.map((key) => uniquenessRule(kind, key))];
  const rulesOn = (operation: Operation): Rule[] =>
    all.filter(({ enabled = true, on = ["create", "update"] }) => enabled && on.includes(operation));
  const rules = { create: rulesOn("create"), update: rulesOn("update"), delete: rulesOn("delete") };
  // A delete frees a unique key.
  const operations = allOperations.filter((operation) => unique.length > 0 || rules[operation].length > 0);
  const isIdle = operations.length + mutations.length === 0;
  return {
    kind,
    plan: {
      documented: [...mutations, ...all],
      rules,
      mutations,
      unique,
      match: {
        operations: { mutate: mutations.length > 0 ? ["create", "update"] : [], validate: operations },
        namespaceSelector: excludingNamespaces(declared.skipNamespaces ?? []),
      },
      reads: isIdle ? [] : unique.length > 0 ? [kind, ...reads] : reads,
      group: declared.group ?? (kind.group || "core"),
      sameSpec: (object, oldObject) =>
        hasSameSpec(object, oldObject) ||
        (declared.sameSpec !== undefined &&
          isWellTyped(kind, object) &&
          isWellTyped(kind, oldObject) &&
          declared.sameSpec(object, oldObject)),
    },
  };
}
