import type { Kind } from "../kube/kind.ts";
import type { DeepPartial, KubeObject, ObjectMeta } from "../kube/object.ts";
import type { UserInfo } from "../kube/permissions.ts";
import type { Reader } from "../kube/reader.ts";

/** What a request does to its object. */
export type Operation = "create" | "update" | "delete";

/** The write under review. */
export interface AdmissionRequest<T = KubeObject> {
  operation: Operation;
  /** The object as it would be stored. On a delete, as it is stored now. */
  object: T;
  /** On an update, the object as it is stored now. */
  oldObject: T | undefined;
  /** Who is asking. `audit` skips a rule that looks at it, and `check` leaves one unchecked unless given `--as`. */
  user: UserInfo;
  /** The subresource that the request came through, such as `scale`. */
  subresource?: string;
  dryRun: boolean;
  /** True on an update that changes nothing but `metadata`. */
  specUnchanged: boolean;
}

/** One thing that a rule found wrong. */
export interface Fault {
  /** The path of the field, such as `spec.valueFrom[1].key` or `metadata.labels[team]`. Empty for the whole object. */
  field: string;
  message: string;
  /** Replaces the rule's own advice. */
  fix?: string;
  /** Makes this fault a warning, whatever the rule's severity. */
  warning?: boolean;
  /** The rule could not be evaluated. A Test does not count that as the rule having refused anything. */
  hasFailed?: boolean;
}

/** No fault, one, or several. A generator is run only as far as its first 1,000 faults. */
export type Faults = Fault | Iterable<Fault> | void;

/** How a rule is known to users: in messages, settings, metrics and the rule reference. */
export interface RuleInfo {
  /** Stable and unique, such as `backup/claim-exists`. */
  id: string;
  /** By default, `deny`. */
  severity?: "deny" | "warn";
  /** What it checks, in one sentence. */
  description: string;
  /** What to do about a fault. */
  fix?: string;
  /** The flag or annotation that lifts or enables the rule, for the rule reference. */
  override?: string;
  /** Keeps the live settings from relaxing it. */
  alwaysEnforced?: boolean;
}

// Written as a method, so that a rule for a wider type still fits the handler of a narrower one, and the reverse.
type RequestTest<T> = { test(request: AdmissionRequest<T>): boolean }["test"];

/** One check. Rules run side by side, and each may run more than once, so they must not have side effects. */
export interface Rule<T = KubeObject> extends RuleInfo {
  /** By default, `create` and `update`. */
  on?: readonly Operation[];
  /** False leaves it documented but not run, as when a flag turns it off. */
  enabled?: boolean;
  /**
   * On an update that changes only `metadata`, a fault that the stored object already has is lowered to a warning, so
   * that a new rule cannot block the removal of a finalizer. False turns that off, and a function decides for each such
   * update. A rule that reads `request.user` is never ratcheted.
   */
  ratcheting?: boolean | RequestTest<T>;
  /**
   * Updates through these subresources also run the rule, on the whole object. `scale` changes its `spec.replicas`. By
   * default a rule on updates covers `ephemeralcontainers` and `resize` of a Pod, and `scale` of a built-in workload.
   */
  subresources?: readonly ("scale" | "ephemeralcontainers" | "resize")[];
  /** Lets the rule call `requesterCan`, and gives the operator the permission that this needs. */
  asksRbac?: boolean;
  check(request: AdmissionRequest<T>, cluster: Reader): Faults | Promise<Faults>;
}

/**
 * Bounds on the size of an object. They are checked first, and always enforced. Past one, no mutation or other rule runs,
 * so the others can count on them.
 */
export interface Limits<T = KubeObject>
  extends Omit<RuleInfo, "severity" | "alwaysEnforced">, Pick<Rule<T>, "ratcheting"> {
  /** The limits that the object is past. The schema may not have been checked yet, so any field may be missing. */
  exceeded(object: T): readonly Fault[];
}

/** Rules that come from stored objects, and so are known only when a write is reviewed. They run on create and update. */
export interface RuleSet<T = KubeObject> extends Omit<RuleInfo, "severity" | "alwaysEnforced"> {
  /** The form of its rules' ids, with `*` for each part that varies, such as `quota/*`. The live settings take both. */
  id: string;
  /** Rules and sets of other ids that it also gives. They are documented, and it runs as strictly as the strictest. */
  includes?: readonly RuleInfo[];
  /** The kind whose objects declare the rules, and the ids in one of them. With it, `test` knows which rules exist. */
  source?: { kind: Kind; idsOf(object: KubeObject): string[] };
  /**
   * Gives the rules to run on this write. They are given the same reader, so they can share what they look up. When
   * some deny after a read from a cache, the set is loaded again, and those are run on live reads. Their ids are then in
   * `only`, so that a set can spare itself the lookups of the others.
   */
  load(
    request: AdmissionRequest<T>,
    cluster: Reader,
    only?: ReadonlySet<string>,
  ): readonly Rule<T>[] | Promise<readonly Rule<T>[]>;
}

/** Whether a rule's id is `declared`, or has that form when `declared` is a rule set's. */
export function isIdOf(declared: string, id: string): boolean {
  const [wanted, parts] = [declared.split("/"), id.split("/")];
  return (
    wanted.length === parts.length && wanted.every((part, at) => part === parts[at] || (part === "*" && parts[at]))
  );
}

/** An object before schema validation: the fields that it has are of the right type, but any may be missing. */
export type Unvalidated<T> = DeepPartial<Omit<T, "metadata">> & { metadata: Partial<ObjectMeta> };

/** One change made on create and update. Running it on its own result must change nothing. */
export interface Mutation<T = KubeObject> extends RuleInfo {
  /** By default, both. Most of a Pod's spec can be set only on `create`. */
  on?: readonly ("create" | "update")[];
  /** The fields that it may set. When files lack what it needs, `check` reports faults in these as unchecked. */
  sets?: readonly string[];
  /**
   * Edits `request.object` in place. Under `generateName`, it has no name yet. When `specUnchanged` is true, a mutation
   * that edits anything outside `metadata` is discarded whole.
   */
  mutate(request: AdmissionRequest<Unvalidated<T>>, cluster: Reader): Faults | Promise<Faults>;
}

/** A key that at most one object of the kind may hold, even under concurrent writes to several replicas. */
export interface UniqueKey<T = KubeObject> extends Omit<RuleInfo, "severity"> {
  /** The field that a fault points at, unless the key names its own. */
  field: string;
  /**
   * The key that the object holds, if any, worded to follow "is already": `the default Provider`. It may also be a list
   * of up to 100 keys, in which an entry can name its own field.
   * @example key: ({ spec }) => spec.hosts.map((host, index) => ({ key: `serving ${host}`, field: `spec.hosts[${index}]` }))
   */
  key(object: T): string | undefined | readonly (string | { key: string; field: string } | undefined)[];
  /** Replaces the search for stored holders, as when objects of other kinds can hold the key too. */
  check?: Rule<T>["check"];
}
