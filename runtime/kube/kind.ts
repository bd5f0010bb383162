import type { Static, TObject, TProperties } from "typebox";
import type { KubeObject } from "./object.ts";
import { toOpenApi, type OpenApiSchema } from "./schema.ts";

/** Where a kind lives in the API. */
export interface KindNames {
  /** Empty for the core group. */
  group: string;
  /** The version that handlers and controllers see. For a custom kind, also the stored one. */
  version: string;
  kind: string;
  plural: string;
  scope: "Namespaced" | "Cluster";
}

/** A column of `kubectl get`. */
export interface Column {
  name: string;
  jsonPath: string;
  type?: "string" | "integer" | "number" | "boolean" | "date";
  /** Above 0, the column shows only with `-o wide`. */
  priority?: number;
}

/** Another served version of a custom kind, and how it converts to and from the kind's own version, the hub. */
export interface Spoke<Hub = KubeObject, Own = KubeObject> {
  version: string;
  /** @internal */
  schema: OpenApiSchema;
  toHub(object: Own): Omit<Hub, "apiVersion" | "kind">;
  fromHub(object: Hub): Omit<Own, "apiVersion" | "kind">;
}

/** What a CRD is made from. */
export interface Definition {
  schema: OpenApiSchema;
  columns: readonly Column[];
  categories: readonly string[];
  shortNames: readonly string[];
  spokes: readonly Spoke[];
  isOptional: boolean;
  isPolicy?: boolean | undefined;
}

/** A kind of object, typed by `T`. */
export interface Kind<T extends KubeObject = KubeObject> extends Readonly<KindNames> {
  readonly apiVersion: string;
  /** Whether it has the status subresource. */
  readonly hasStatus: boolean;
  /** @internal */
  readonly definition?: Definition;
  /** The schema in a CRD that something else installs. @internal */
  readonly importedSchema?: OpenApiSchema;
  /**
   * Cuts an object down to what lookups and controllers need. For any kind: `{ ...kinds.Secret, trim }`. It is given its
   * own copy. Whatever it returns, the object keeps its type, name, namespace, uid, resourceVersion, generation,
   * deletionTimestamp, finalizers, owner references, labels and `kube-gatehouse/` annotations. If it throws, the
   * object is kept whole.
   */
  trim?(object: T): T;
  /**
   * A cache keeps only the name of an object that is larger than this after `trim`, or has over 16 KiB of metadata.
   * Lookups and controllers then read it live. Each value counts as 64 bytes, beside its characters.
   */
  readonly maxCachedBytes?: number | undefined;
}

/** A kind whose CRD is ours to register. */
export type DefinedKind = Kind & { definition: Definition };

/** The type of a kind's objects: `ObjectOf<typeof Backup>`. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** The objects that a set of top-level fields describes. */
export type Described<P extends TProperties> = KubeObject & Static<TObject<P>>;

/** The declaration of a kind whose CRD the operator registers. */
export interface CustomKind<P extends TProperties> extends KindNames {
  description?: string;
  /** The top-level fields beside `metadata`: usually `spec` and `status`. */
  fields: P;
  /** Whether to serve the status subresource. By default, when there is a `status` field. */
  hasStatus?: boolean;
  columns?: readonly Column[];
  categories?: readonly string[];
  shortNames?: readonly string[];
  /** True if the operator also works where the CRD is missing: it starts, and its rules find no such objects. */
  optional?: boolean;
  /** True if its objects set or lift rules for others. `check` then doubts a pass that is owed to a checked one. */
  policy?: boolean;
  /** Other versions to serve, through the conversion webhook. */
  spokes?: readonly Spoke<NoInfer<Described<P>>>[];
  /** Saves memory: lookups and controllers get only what this returns. Rules still get the whole object under review. */
  trim?: NoInfer<(object: Described<P>) => Described<P>>;
  /** Bounds what a cache keeps of one object. Set it for a kind that tenants write. */
  maxCachedBytes?: number;
}

/**
 * Declares a kind. With `fields`, it is yours: they give its type and its CRD. Without, it is one that something else
 * installs, and `T` gives its type. `gatehouse import` writes that form from a CRD, with its `openAPIV3Schema`.
 * @example
 * const Backup = defineKind({
 *   group: "acme.example", version: "v1", kind: "Backup", plural: "backups", scope: "Namespaced",
 *   fields: { spec: schema.object({ claim: schema.string() }) },
 * });
 */
export function defineKind<P extends TProperties>(declared: CustomKind<P>): Kind<Described<P>>;
export function defineKind<T extends KubeObject = KubeObject>(
  declared: KindNames & { hasStatus?: boolean; maxCachedBytes?: number; openAPIV3Schema?: OpenApiSchema },
): Kind<T>;
export function defineKind(
  declared: KindNames & Partial<CustomKind<TProperties>> & { openAPIV3Schema?: OpenApiSchema },
): Kind {
  const { group, version, kind, plural, scope, fields, description } = declared;
  const { columns = [], categories = [], shortNames = [], spokes = [], optional: isOptional = false } = declared;
  return {
    group,
    version,
    kind,
    plural,
    scope,
    apiVersion: apiVersionOf(group, version),
    hasStatus: declared.hasStatus ?? (fields !== undefined && "status" in fields),
    definition: fields && {
      schema: { description, ...toOpenApi(fields) },
      columns,
      categories,
      shortNames,
      spokes,
      isOptional,
      isPolicy: declared.policy,
    },
    ...(declared.openAPIV3Schema && { importedSchema: declared.openAPIV3Schema }),
    trim: declared.trim as Kind["trim"],
    maxCachedBytes: declared.maxCachedBytes,
  };
}

/**
 * Declares another version of a custom kind, for its `spokes`. Of `metadata`, a conversion can change only labels and
 * annotations.
 */
export function defineSpoke<Hub extends KubeObject, P extends TProperties>(declared: {
  version: string;
  fields: P;
  toHub: (object: Described<P>) => Omit<Hub, "apiVersion" | "kind">;
  fromHub: (object: Hub) => NoInfer<Omit<Described<P>, "apiVersion" | "kind">>;
}): Spoke<Hub> {
  const { fields, ...spoke } = declared;
  return { ...spoke, schema: toOpenApi(fields) } as unknown as Spoke<Hub>;
}

/**
 * An object of any kind, for `setChildren` or a test. The compiler checks its fields against the kind.
 * @example manifestOf(Backup, { metadata: { name: "nightly" }, spec: { claim: "data" } })
 */
export function manifestOf<T extends KubeObject>(
  { apiVersion, kind }: Kind<T>,
  fields: NoInfer<{ [Field in keyof T as Exclude<Field, "apiVersion" | "kind">]: T[Field] }>,
): T {
  return { ...fields, apiVersion, kind } as unknown as T;
}

/** The schema of the kind's own version, whoever installs its CRD. Built-in kinds have none. */
export function ownSchemaOf(kind: Kind): OpenApiSchema | undefined {
  const { definition, importedSchema } = kind;
  return definition?.schema ?? importedSchema;
}

export function isOptional(kind: Kind): boolean {
  return kind.definition?.isOptional === true;
}

export function apiVersionOf(group: string, version: string): string {
  return group ? `${group}/${version}` : version;
}

/** As kubectl and RBAC errors write it: `providers.terraform.appvia.io`, `secrets`. */
export function resourceName({ group, plural }: Pick<Kind, "group" | "plural">): string {
  return group ? `${plural}.${group}` : plural;
}

export function sameKind(a: Pick<Kind, "apiVersion" | "kind">, b: Pick<Kind, "apiVersion" | "kind">): boolean {
  return a.kind === b.kind && a.apiVersion === b.apiVersion;
}
