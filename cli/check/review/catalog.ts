import { distance } from "fastest-levenshtein";
import { remembered } from "../../../runtime/base/remembered.ts";
import type { Finding } from "../../../runtime/admission/finding.ts";
import type { Handler } from "../../../runtime/admission/handler.ts";
import type { JsonObject } from "../../../runtime/base/json.ts";
import { nameList } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { apiVersionOf, sameKind, type Kind } from "../../../runtime/kube/kind.ts";
import { scoped } from "../../../runtime/kube/scope.ts";
import { subresourceIn } from "../../../runtime/kube/subresources.ts";
import type { Assembly } from "../../../runtime/operator/operator.ts";
import { kindId } from "./existing-objects.ts";

/** A kind that the operator checks or reads. */
export interface KnownKind {
  kind: Kind;
  handlers: readonly Handler[];
  /** False for a kind that rules only look up, or that is known only from its CRD. */
  isChecked: boolean;
  /** The version that has the handlers, when this is another version of someone else's kind. */
  guardedAs?: string | undefined;
}

/** The kinds that an operator knows, by the names that manifests give them. */
export class Catalog {
  readonly #known = new Map<string, KnownKind>();
  readonly #own: readonly Kind[];
  /** The versions that each CRD serves, by group and kind. */
  readonly #served = new Map<string, string[]>();

  /** `fromCrds` are the kinds of the CRDs at hand. Their schemas replace imported ones, which may be older. */
  constructor({ kinds: own, importedKinds, handlers }: Assembly, fromCrds: readonly Kind[] = []) {
    this.#own = own;
    for (const { group, kind, apiVersion } of fromCrds)
      remembered(this.#served, `${group} ${kind}`, () => []).push(apiVersion);
    const read = handlers.flatMap(({ plan }) => plan.reads.map((source) => scoped(source).kind));
    for (const kind of [kinds.Namespace, ...read]) this.#add({ kind, handlers: [], isChecked: false });
    for (const kind of [...own, ...importedKinds]) this.#add({ kind, handlers: [], isChecked: true });
    for (const handler of handlers.filter(reviewsObjects)) {
      const earlier = this.#known.get(kindId(handler.kind))?.handlers ?? [];
      this.#add({ kind: handler.kind, handlers: [...earlier, handler], isChecked: true });
    }
    const guarded = this.all.flatMap((known) => (known.handlers.length > 0 ? known.kind : []));
    for (const described of [...importedKinds, ...read.filter((kind) => kind.importedSchema), ...fromCrds])
      this.#describe(described, guarded);
  }

  /** Each kind once, in the order in which the operator first guards it. */
  get all(): KnownKind[] {
    return [...new Set(this.#known.values())];
  }

  #describe(described: Kind, guarded: readonly Kind[]): void {
    const { importedSchema, hasStatus } = described;
    const known = this.#known.get(kindId(described));
    if (known) return this.#add({ ...known, kind: { ...known.kind, importedSchema, hasStatus } });
    const guardedAs = guarded.find(
      ({ group, kind }) => group === described.group && kind === described.kind,
    )?.apiVersion;
    this.#add({ kind: described, handlers: [], isChecked: guardedAs !== undefined, guardedAs });
  }

  #add(known: KnownKind): void {
    for (const apiVersion of versionsOf(known.kind)) {
      const id = kindId({ ...known.kind, apiVersion });
      if (!this.#known.get(id)?.handlers.length) this.#known.delete(id);
      this.#known.set(id, known);
    }
  }

  find({ apiVersion, kind }: JsonObject): KnownKind | undefined {
    const isTyped = typeof apiVersion === "string" && typeof kind === "string";
    return isTyped ? this.#known.get(kindId({ apiVersion, kind })) : undefined;
  }

  /** Why a document of no known kind looks like a mistake rather than like someone else's business. */
  mistakeIn({ apiVersion, kind }: JsonObject): Finding | undefined {
    const group = typeof apiVersion === "string" ? apiVersion.split("/")[0] : undefined;
    const inGroup = this.#own.filter((own) => own.group === group);
    const named = this.#own.find((own) => typeof kind === "string" && lettersOf(own.kind) === lettersOf(kind));
    const finding = (field: string, message: string, fix?: string): Finding => {
      return { rule: "manifest/kind", severity: "deny", field, message, fix };
    };
    const missing = Object.entries({ apiVersion, kind }).find(([, value]) => typeof value !== "string" || !value);
    if (missing) return finding(missing[0], missing[1] ? "must be a string" : "is required");
    const served = this.#served.get(`${group} ${kind as string}`)?.join(" or ");
    if (served)
      return finding("apiVersion", `is not a version that the CRD of ${kind as string} serves`, `Use ${served}.`);
    if (named && inGroup.includes(named)) {
      if (named.kind !== kind) return finding("kind", `must be spelled ${named.kind}`);
      return finding("apiVersion", `is not a version of ${named.kind}`, `Use ${versionsOf(named).join(" or ")}.`);
    }
    const guarded = this.all.find((known) => known.isChecked && known.kind.group === group && known.kind.kind === kind);
    if (guarded) return notConverted(guarded.kind.apiVersion);
    const isNear = named && isNearAny(group ?? "", this.#own);
    if (named && (isNear || lacksGroup(named, apiVersion as string))) {
      const message = `${named.kind} is in the group ${named.group}, so this object is skipped`;
      const fix = `Did you mean ${named.apiVersion}?`;
      return { ...finding("apiVersion", message, fix), severity: isNear ? "unchecked" : "warn" };
    }
    if (inGroup.length === 0) return undefined;
    // Something else may well define more kinds in the same group.
    const fix = `Check the spelling. The known ones are ${nameList(inGroup.map((own) => own.kind).sort(), 15)}.`;
    return { ...finding("kind", `is not a known kind of ${group}, so the object is skipped`, fix), severity: "warn" };
  }
}

/** Said of a manifest in another version than the handlers', so that silence is never taken for a pass. */
export function notConverted(guardedAs: string): Finding {
  const message = `not checked: the rules see ${guardedAs}, and only an API server can convert to that`;
  return { rule: "manifest/conversion", severity: "unchecked", field: "apiVersion", message };
}

/** Whether applying a manifest can reach the handler. One of deletes alone, or of a subresource, is never reached. */
function reviewsObjects({ kind, plan: { rules, mutations } }: Handler): boolean {
  return !subresourceIn(kind) && rules.create.length + rules.update.length + mutations.length > 0;
}

/** A kind without its letter case, and without the stray spaces, dots and wide letters that pasting leaves. */
function lettersOf(kind: string): string {
  return kind
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}

const maxGroupTypos = 2;

function lacksGroup({ kind }: Kind, apiVersion: string): boolean {
  return !/.\//.test(apiVersion) && !Object.values(kinds).some((builtin) => sameKind(builtin, { apiVersion, kind }));
}

/**
 * Whether a group looks meant for one of ours: misspelled, made only of their words, or under the same owner, such as
 * "appvia". Other projects may well have a kind of the same name.
 */
function isNearAny(written: string, own: readonly Kind[]): boolean {
  const wordsOf = (group: string): string[] =>
    group
      .toLowerCase()
      .replace(/\.[^.]*$/, "")
      .split(/[-._]/);
  const [words, ours] = [wordsOf(written), own.flatMap(({ group }) => wordsOf(group))];
  const isNear = ({ group }: Kind): boolean =>
    distance(written.toLowerCase(), group) <= maxGroupTypos || words.at(-1) === wordsOf(group).at(-1);
  return own.some(isNear) || words.every((word) => ours.includes(word));
}

function versionsOf({ apiVersion, group, definition }: Kind): string[] {
  return [apiVersion, ...(definition?.spokes ?? []).map(({ version }) => apiVersionOf(group, version))];
}
