import type { FastifyInstance } from "fastify";
import { answerConversion } from "../runtime/admission/conversion.ts";
import { parseBody } from "../runtime/admission/review.ts";
import { needsConversion } from "../runtime/kube/crd.ts";
import type { Assembly } from "../runtime/operator/operator.ts";
import { conversionPath } from "../runtime/operator/webhook-configurations.ts";
import { maxBytesInFlight } from "./overload.ts";
import type { Reviewer } from "./reviewer.ts";

const json = "application/json; charset=utf-8";

/**
 * POST /validate/<group>/<resource>   a handler's rules
 * POST /mutate/<group>/<resource>     its mutations, if it has any
 * POST /convert                       conversions, if a kind has several versions
 */
export function addRoutes(
  app: FastifyInstance,
  { handlers, kinds }: Pick<Assembly, "handlers" | "kinds">,
  reviewer: Pick<Reviewer, "answer">,
): void {
  for (const handler of handlers) {
    // A subresource and the handler's name follow, where it has them.
    const groupAndResource = handler.plan.route.join("/");

    app.post(`/validate/${groupAndResource}`, async ({ body, inFlight }, reply) =>
      reply.type(json).send(await reviewer.answer(handler, "validate", parseBody(body), inFlight)),
    );
    if (handler.plan.mutations.length === 0) continue;
    app.post(`/mutate/${groupAndResource}`, async ({ body, inFlight }, reply) =>
      reply.type(json).send(await reviewer.answer(handler, "mutate", parseBody(body), inFlight)),
    );
  }

  const convertible = kinds.filter(needsConversion);
  if (convertible.length === 0) return;
  // A conversion review can hold a whole list of objects.
  app.post(conversionPath, { bodyLimit: maxBytesInFlight }, ({ body }, reply) =>
    reply.type(json).send(answerConversion(convertible, parseBody(body))),
  );
}
