import type { ReviewContext } from "../../../runtime/admission/context.ts";
import { asUnchecked, Unanswerable } from "../../../runtime/admission/finding.ts";
import { ruleFailure } from "../../../runtime/audit/stored-object.ts";
import { messageOf } from "../../../runtime/base/text.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { isOptional, ownSchemaOf, sameKind, type Kind } from "../../../runtime/kube/kind.ts";
import { byName, keyOf, type KubeObject, type ObjectRef } from "../../../runtime/kube/object.ts";
import { addressOf, type Query, type Reader } from "../../../runtime/kube/reader.ts";
import { kindId, type ExistingObjects } from "./existing-objects.ts";
import type { Layer, Overlay } from "./overlay.ts";

/** For some kinds, the keys that rules have asked for and the lists that they have got. */
export type ObjectsRead = Map<string, Set<string | readonly KubeObject[]>>;

/** The object under review. */
export interface ReviewedObject {
  kind: Kind;
  key: string;
  /** Its place among the manifests. A stored object has none: it is seen as if it were not there yet. */
  order: number | undefined;
  /** Collects the kinds that its rules read. */
  kindsRead: Set<string>;
  /** Collects the objects that its rules read. */
  objectsRead?: ObjectsRead | undefined;
  /** Collects the reasons of the lookups that needed an object which the files lack. */
  lacking?: string[];
}

/** What one rule sees of the cluster while it reviews one object. */
export class View implements Reader {
  /** Whether the rule has read an object that was not checked against a schema, which may be why the rule throws. */
  sawUnvalidated: boolean;
  readonly #overlay: Overlay;
  readonly #reviewed: ReviewedObject;

  constructor(overlay: Overlay, reviewed: ReviewedObject, sawUnvalidated = false) {
    this.#overlay = overlay;
    this.#reviewed = reviewed;
    this.sawUnvalidated = sawUnvalidated;
  }

  async get<T extends KubeObject>(kind: Kind<T>, given: ObjectRef): Promise<T | undefined> {
    const ref = addressOf(kind, given);
    const { existing } = this.#overlay;
    const layer = this.#read(kind);
    this.#reviewed.objectsRead?.get(kindId(kind))?.add(keyOf(ref));
    const isSelf = sameKind(kind, this.#reviewed.kind) && keyOf(ref) === this.#reviewed.key;
    if (isSelf && this.#reviewed.order === undefined) return undefined;
    const found = (isSelf ? undefined : layer.files.get(ref)) ?? (await existing.get(kind, ref));
    if (found || isSelf || existing.isComplete) return found as T | undefined;
    const absence = layer.entries.has(keyOf(ref)) ? "is itself refused" : "is not in the files";
    throw this.#lacking(`${kind.kind} ${keyOf(ref)} ${absence}`);
  }

  async list<T extends KubeObject>(kind: Kind<T>, given: Query<T> = {}): Promise<readonly T[]> {
    const query = given as Query<KubeObject>;
    const all = (await this.#read(kind).store(query.namespace)).list(query);
    const found = sameKind(kind, this.#reviewed.kind) ? await this.#amongOwnKind(all, query) : all;
    this.#reviewed.objectsRead?.get(kindId(kind))?.add(found);
    const isNarrowed = query.namespace ?? query.labels ?? query.where;
    // The list hides the object under review, but that object still shows that the files hold its kind.
    const isInFiles = found.length > 0 || (!isNarrowed && sameKind(kind, this.#reviewed.kind));
    // Most clusters hold nothing of an optional kind, so files without any leave no doubt.
    if (isInFiles || query.expect === "none" || isOptional(kind) || this.#overlay.existing.isComplete)
      return found as readonly T[];
    throw this.#lacking(`the files hold no ${isNarrowed ? "matching " : ""}${kind.kind}`);
  }

  #lacking(reason: string): Unanswerable {
    this.#reviewed.lacking?.push(reason);
    return new Unanswerable(reason);
  }

  #read(kind: Kind): Layer {
    const layer = this.#overlay.layer(kind);
    this.#reviewed.kindsRead.add(kindId(kind));
    this.sawUnvalidated ||= !ownSchemaOf(kind) && layer.files.size > 0;
    return layer;
  }

  // The object under review is hidden, since it does not exist until it is admitted. A search for a clash, such as a
  // unique key's, sees only stored objects and earlier manifests, so that the first of two is admitted.
  async #amongOwnKind(all: readonly KubeObject[], query: Query<KubeObject>): Promise<readonly KubeObject[]> {
    const { kind, key, order } = this.#reviewed;
    const others = all.filter(({ metadata }) => keyOf(metadata) !== key);
    if (order === undefined) return others.length === all.length ? all : others;
    const { entries } = this.#overlay.layer(kind);
    const stored = await this.#overlay.existing.store(kind, query.namespace);
    const before = stored.list(query);
    const matchedBefore = new Set(before.map(({ metadata }) => keyOf(metadata)));
    const self = before.find(({ metadata }) => keyOf(metadata) === key);
    const isEarlier = ({ metadata }: KubeObject): boolean =>
      matchedBefore.has(keyOf(metadata)) || (!self && (entries.get(keyOf(metadata))?.order ?? 0) < order);
    const visible = query.expect === "none" ? others.filter(isEarlier) : others;
    if (self) return [...visible, self].sort(byName);
    return visible.length === all.length ? all : visible;
  }
}

/** The pipeline's surroundings for `check` and `audit`, where a rule that throws costs one finding and not the run. */
export function offlineContext({ authorize, now }: ExistingObjects, reader: () => View): ReviewContext {
  return {
    reader,
    authorize,
    now,
    reportFailure(error, severity, used) {
      const { rule, cause } = error;
      // The cluster could not be read, which is no fault of the rule's or of the manifest's.
      if (cause instanceof ApiError) return undefined;
      if (used instanceof View && used.sawUnvalidated) {
        const message = `not checked: the rule failed, perhaps on a malformed object: ${messageOf(cause)}`;
        return asUnchecked({ rule, severity, field: "", message });
      }
      return ruleFailure(error, severity);
    },
  };
}
