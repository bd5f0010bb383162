import { defineKind, defineSpoke, sameJson, schema, type Infer, type Kind, type KubeObject } from "kube-gatehouse";
import type { TObject, TProperties, TSchema } from "typebox";
import { Check } from "typebox/schema";
import { difference, restore, type Identify } from "./saved-fields.ts";

/** Holds whatever the object's current version cannot express. */
export const savedAnnotation = "smi-controller/saved-fields";

/** Every field of every version of a kind. Each version is a partial view of this. */
export interface Whole<S extends TSchema> {
  schema: S;
  identify?: Identify;
  /** Drops restored values that an edit elsewhere in the object has made wrong. */
  settle?(whole: Infer<S>): Infer<S>;
}

/** One version. `show` may drop and fill in fields: what `lift` cannot undo is saved in the annotation. */
export interface View<W, P extends TProperties = TProperties> {
  version: string;
  fields: P;
  lift(own: Infer<TObject<P>>): W;
  show(whole: W): Infer<TObject<P>>;
}

/** The status of SMI kinds has no fields. */
export const status = schema.optional(schema.object({}));

/** Bounded, so that the annotation can hold it as a JSON number. */
export const port = schema.integer({ minimum: -(2 ** 31), maximum: 2 ** 31 - 1 });

export function unchanged<T>(value: T): T {
  return value;
}

/** Declares a version, with its functions typed by its fields and by the whole. */
export function view<S extends TSchema, P extends TProperties>(
  _whole: Whole<S>,
  declared: View<NoInfer<Infer<S>>, P>,
): View<Infer<S>, P> {
  return declared;
}

/** A namespaced kind whose versions convert to each other without loss. */
export function defineLosslessKind<S extends TSchema, P extends TProperties>(declared: {
  names: { group: string; kind: string; plural: string; shortNames: string[] };
  whole: Whole<S>;
  hub: View<NoInfer<Infer<S>>, P>;
  spokes: View<NoInfer<Infer<S>>>[];
}): Kind<KubeObject & Infer<TObject<P>>> {
  const { names, whole } = declared;
  const hub = declared.hub as View<Infer<S>>;
  const spokes = declared.spokes.map((spoke) =>
    defineSpoke({
      version: spoke.version,
      fields: spoke.fields,
      toHub: (object) => write(whole, hub, object, read(whole, spoke, object)),
      fromHub: (object: KubeObject) => write(whole, spoke, object, read(whole, hub, object)),
    }),
  );
  const { version, fields } = declared.hub;
  return defineKind({ ...names, version, fields, scope: "Namespaced", hasStatus: true, spokes: spokes as never });
}

function read<S extends TSchema>(whole: Whole<S>, version: View<Infer<S>>, object: KubeObject): Infer<S> {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...own } = object;
  const visible = version.lift(own);
  const saved = metadata.annotations?.[savedAnnotation];
  if (saved === undefined) return visible;
  // Anyone who can edit the object can edit the annotation, and the API server does not validate what we return.
  try {
    const restored = restore(visible, JSON.parse(saved), whole.identify ?? String) as Infer<S>;
    if (!Check(whole.schema, restored)) return visible;
    const settled = whole.settle?.(restored) ?? restored;
    return sameJson(version.show(settled), version.show(visible)) ? settled : visible;
  } catch {
    return visible;
  }
}

function write<S extends TSchema>(
  { identify = String }: Whole<S>,
  version: View<Infer<S>>,
  { metadata }: KubeObject,
  real: Infer<S>,
): Pick<KubeObject, "metadata"> {
  const own = version.show(real);
  const saved = difference(version.lift(own), real, identify);
  const { [savedAnnotation]: _earlier, ...annotations } = metadata.annotations ?? {};
  if (saved) annotations[savedAnnotation] = JSON.stringify(saved);
  return { ...own, metadata: { ...metadata, annotations: Object.keys(annotations).length ? annotations : undefined } };
}
