import type { Kind } from "../kube/kind.ts";
import { keyOf, type KubeObject } from "../kube/object.ts";
import type { ReviewContext } from "./context.ts";
import type { Handler } from "./handler.ts";
import type { Write } from "./request.ts";

type Scaled = KubeObject & { spec?: { replicas?: number } };

const untrimmed = new WeakMap<Kind, Kind>();

/** A request to `scale` carries only a count. This makes it an update of the whole object's `spec.replicas`. */
export async function asUpdateOfParent({ kind }: Handler, scale: Write, context: ReviewContext): Promise<Write> {
  if (!untrimmed.has(kind)) untrimmed.set(kind, { ...kind, trim: undefined });
  const { metadata } = scale.object;
  const parent: Scaled | undefined = await context.reader("confirmation").get(untrimmed.get(kind) as Kind, metadata);
  if (!parent) throw new Error(`${kind.kind} ${keyOf(metadata)} is being scaled, and no longer exists`);
  // A Scale leaves out a count of zero.
  const at = ({ spec }: Scaled): Scaled => ({ ...parent, spec: { ...parent.spec, replicas: spec?.replicas ?? 0 } });
  return { ...scale, object: at(scale.object), oldObject: at(scale.oldObject ?? parent) };
}
