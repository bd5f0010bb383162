import type { ReviewContext } from "../admission/context.ts";
import { runPipeline } from "../admission/pipeline.ts";
import { writeOf } from "../admission/request.ts";
import { unknownUser } from "../admission/requester.ts";
import type { Reader } from "../kube/reader.ts";
import type { PassContext } from "./controller.ts";

/** A pass's `review`. Nobody is asking, so RBAC is never asked. */
export function reviewWith(cluster: Reader, modeOf?: ReviewContext["modeOf"]): PassContext["review"] {
  const context = { reader: () => cluster, modeOf, authorize: async () => false };
  return async (handler, object) => {
    const write = writeOf(object, { user: unknownUser });
    return (await runPipeline([handler], write, context, { only: "validate", isMatched: true })).findings;
  };
}
