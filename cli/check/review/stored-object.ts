import { reviewStored as reviewInContext, type StoredFindings } from "../../../runtime/audit/stored-object.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import type { Known } from "./catalog.ts";
import { offlineContext } from "./context.ts";
import type { Overlay } from "./overlay.ts";
import { View } from "./view.ts";

/** Reviews a stored object, with lookups answered by the overlay. */
export function reviewStored(
  { kind, handlers }: Known,
  object: KubeObject,
  overlay: Overlay,
): Promise<StoredFindings | undefined> {
  const reviewed = { kind, key: keyOf(object.metadata), order: undefined, kindsRead: new Set<string>() };
  const context = offlineContext(overlay.existing, () => new View(overlay, reviewed));
  return reviewInContext(handlers, object, context);
}
