import { annotations } from "../../apis/keys.ts";
import { metadataExcess } from "../../apis/limits.ts";
import { approvesRun } from "../../apis/run.ts";
import { sameJson, type AdmissionRequest, type Fault, type KubeObject, type Limits } from "../../index.ts";

/** `excess` gives the first limit that an object is past, leaving aside the limit on metadata that all kinds share. */
export function limitsOf<T extends KubeObject>(prefix: string, excess: (object: T) => Fault | undefined): Limits<T> {
  return {
    id: `${prefix}/limits`,
    description: "It is within the [limits on an object](limits.md#objects). Past one, no other rule is checked.",
    fix: "Make it smaller, or split it. No other rule is checked until then.",
    // Being past a limit is no way round the other rules: only an update that they would not judge is let through.
    ratcheting: isBookkeeping,
    exceeded: (object) => [excess(object), metadataExcess(object.metadata)].filter((fault) => fault !== undefined),
  };
}

/** Whether the update leaves alone everything that a verdict rests on, as adding or removing a finalizer does. */
function isBookkeeping(request: AdmissionRequest): boolean {
  const [now, before] = [request.object.metadata, request.oldObject?.metadata];
  return (
    request.specUnchanged &&
    !approvesRun(request) &&
    sameJson(now.labels ?? {}, before?.labels ?? {}) &&
    now.annotations?.[annotations.appliedDefaults] === before?.annotations?.[annotations.appliedDefaults]
  );
}
