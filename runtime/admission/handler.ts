import { sameJson } from "../base/json.ts";
import type { Kind } from "../kube/kind.ts";
import { isNamespaceName } from "../kube/names.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Permission } from "../kube/permissions.ts";
import type { Reader } from "../kube/reader.ts";
import type { Source } from "../kube/scope.ts";
import { isPod, subresourceIn } from "../kube/subresources.ts";
import { matchOf, type Match, type MatchSpec } from "./match.ts";
import { hasSameSpec, isWellTyped } from "./request.ts";
import type { AdmissionRequest, Limits, Mutation, Operation, Rule, RuleInfo, RuleSet, UniqueKey } from "./rule.ts";
import { isScalable, onlyAboutReplicas } from "./scale.ts";
import { uniquenessRule } from "./unique-key.ts";

type Waived = string | { reason: string; until: Date } | undefined;

/** The rules and mutations of one kind. */
export interface HandlerSpec<T> extends MatchSpec {
  /** Tells apart several handlers of one kind, in their routes and webhook names. A DNS label. */
  name?: string;
  /** The operations that are sent to it. By default, all that its rules and mutations run on. */
  on?: readonly Operation[];
  /** False keeps audits away from its stored objects, when its rules judge only the moment of a write. */
  audited?: boolean;
  limits?: Limits<T>;
  rules?: readonly Rule<T>[];
  /** Rules that come from stored objects. Their findings follow those of `rules`. */
  ruleSets?: readonly RuleSet<T>[];
  /** Run in order, before the rules. */
  mutations?: readonly Mutation<T>[];
  unique?: readonly UniqueKey<T>[];
  /** What rules and mutations look up. Each gets a cache, and a place in the RBAC rules. */
  reads?: readonly Source[];
  /** The group in its routes and webhook names. By default the kind's own, or `core`. */
  group?: string;
  /**
   * Whether an update whose JSON differs outside `metadata` still means the same, as when a Go controller drops empty
   * fields. It decides `specUnchanged`. The objects have the declared types, but may lack required fields.
   */
  sameSpec?(object: T, oldObject: T): boolean;
  /**
   * Asked about each rule that refuses a write, except those that are always enforced. Returning a reason, such as
   * "waived until Friday", makes that rule's denials warnings that begin with it. Compare with `now`, which `audit --at`
   * can move. It reads from the caches alone, so a new exception counts once its watch event has arrived. Give
   * `{ reason, until }` for an exception that ends by itself, so that the background audit looks again at that time.
   */
  waive?(denial: { rule: string; request: AdmissionRequest<T>; now: Date }, cluster: Reader): Waived | Promise<Waived>;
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
  isAudited: boolean;
  limits: (Limits & Rule) | undefined;
  rules: Readonly<Record<Operation, readonly (Rule | RuleSet)[]>>;
  /** The rules that run on updates through each subresource that the handler covers. */
  rulesBySubresource: ReadonlyMap<string | undefined, readonly Rule[]>;
  mutations: readonly Mutation[];
  unique: readonly UniqueKey[];
  reads: readonly Source[];
  match: Match;
  /** What the handler needs besides its `reads`. */
  permissions: readonly Permission[];
  /** The parts of its routes, after the phase: group, plural, and any subresource and name. */
  route: readonly string[];
  waive: HandlerSpec<KubeObject>["waive"];
  sameSpec: (object: KubeObject, oldObject: KubeObject) => boolean;
}

const allOperations = ["create", "update", "delete"] as const;
const podSubresources = ["ephemeralcontainers", "resize"] as const;
const accessReviews = { group: "authorization.k8s.io", plural: "subjectaccessreviews" };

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
  const declared = spec as unknown as HandlerSpec<KubeObject>;
  const { name, mutations = [], ruleSets = [], unique = [], reads = [] } = declared;
  const subresource = subresourceIn(kind);
  if (name !== undefined && !isNamespaceName(name)) {
    throw new Error(`"${name}" cannot name a handler: use at most 63 lowercase letters, digits and hyphens`);
  }
  if (subresource && unique.length > 0) throw new Error(`declare unique keys on ${subresource.parent.kind} itself`);
  const limits = declared.limits && asRule(declared.limits);
  const all = [...(declared.rules ?? []), ...unique.map((key) => uniquenessRule(kind, key))];
  const enabled = all.filter((rule) => rule.enabled ?? true);
  const rulesOn = (operation: Operation): Rule[] => enabled.filter((rule) => runsOn(rule, operation));
  const rules = {
    create: [...rulesOn("create"), ...ruleSets],
    update: [...rulesOn("update"), ...ruleSets],
    delete: rulesOn("delete"),
  };
  const ownRules = subresource ? [] : (declared.rules ?? []).filter((rule) => enabled.includes(rule));
  const rulesBySubresource = bySubresource(kind, ownRules, declared);
  const possible = (declared.on ?? allOperations).filter(
    (operation) => !subresource || operation === (subresource.operation === "UPDATE" ? "update" : "create"),
  );
  const operations = {
    mutate: possible.filter((operation) => mutations.some((mutation) => runsOn(mutation, operation))),
    // A delete frees a unique key.
    validate: possible.filter(
      (operation) => unique.length > 0 || rules[operation].length > 0 || (limits && operation !== "delete"),
    ),
  };
  const isIdle = operations.mutate.length + operations.validate.length + rulesBySubresource.size === 0;
  const permissions: Permission[] = [];
  if (enabled.some(({ asksRbac }) => asksRbac)) permissions.push({ kind: accessReviews, verbs: ["create"] });
  if (rulesBySubresource.has("scale")) permissions.push({ kind, verbs: ["get"] });
  return {
    kind,
    plan: {
      documented: [
        ...new Set([
          ...mutations,
          ...(limits ? [limits] : []),
          ...all,
          ...ruleSets.flatMap((set) => [set, ...(set.includes ?? [])]),
        ]),
      ],
      isAudited: declared.audited ?? true,
      limits,
      rules,
      rulesBySubresource,
      mutations,
      unique,
      match: matchOf(kind, declared, { operations, covered: [...rulesBySubresource.keys()] }),
      reads: isIdle ? [] : unique.length > 0 ? [kind, ...reads] : reads,
      permissions,
      route: [declared.group ?? (kind.group || "core"), kind.plural, subresource?.name, name].flatMap(
        (part) => part ?? [],
      ),
      waive: declared.waive?.bind(declared),
      sameSpec: sameSpecOf(kind, declared),
    },
  };
}

/** The ids and descriptions of a handler's rules, mutations and rule sets, whether or not they are enabled. */
export function rulesOf(handler: Handler): readonly RuleInfo[] {
  return handler.plan.documented;
}

function asRule(limits: Limits): Limits & Rule {
  return { ...limits, alwaysEnforced: true, check: ({ object }) => limits.exceeded(object) };
}

function runsOn({ on = ["create", "update"] }: Pick<Rule, "on">, operation: Operation): boolean {
  return on.includes(operation);
}

function bySubresource(kind: Kind, rules: readonly Rule[], spec: HandlerSpec<KubeObject>): Map<string, Rule[]> {
  // The API server would test these on the Scale, which has neither the object's labels nor its fields.
  const coversScale = isScalable(kind) && !spec.objectSelector && !spec.matchConditions?.length;
  const usual = isPod(kind) ? podSubresources : coversScale ? ["scale"] : [];
  const found = new Map<string, Rule[]>();
  for (const declared of rules) {
    const rule = coversScale && !declared.subresources ? onlyAboutReplicas(declared) : declared;
    for (const name of rule.subresources ?? (runsOn(rule, "update") && runsOn(spec, "update") ? usual : [])) {
      if (isPod(kind) === (name === "scale"))
        throw new Error(`rule ${rule.id}: ${kind.kind} has no subresource ${name}`);
      found.set(name, [...(found.get(name) ?? []), rule]);
    }
  }
  return found;
}

function sameSpecOf(kind: Kind, spec: HandlerSpec<KubeObject>): HandlerPlan["sameSpec"] {
  const statusOf = (object: KubeObject): unknown => (object as { status?: unknown }).status;
  if (subresourceIn(kind)?.name === "status") return (object, old) => sameJson(statusOf(object), statusOf(old));
  return (object, old) =>
    hasSameSpec(object, old) ||
    (spec.sameSpec !== undefined && isWellTyped(kind, object) && isWellTyped(kind, old) && spec.sameSpec(object, old));
}
