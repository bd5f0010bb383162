import { isJsonObject } from "../base/json.ts";

// The result of a dry run does not show whether a webhook answered: under failurePolicy Ignore a dead webhook looks like
// a pass, and one webhook's denial hides what the others did. The API server does pass on every webhook's warnings, so
// `doctor` asks for a receipt in a warning. The verdict is the same with or without one.

/** The request options that ask for a receipt. A delete has no field manager, so it gives an unlikely grace period. */
export const asksForReceipt = { fieldManager: "kube-gatehouse-doctor", gracePeriodSeconds: 362_867 } as const;

/** Gives the reply to a review, with a receipt among its warnings if the review is a dry run that asks for one. */
export function withReceipt(reply: string, review: unknown, operator: string, route: string): string {
  const request = isJsonObject(review) ? review["request"] : undefined;
  if (!isJsonObject(request) || request["dryRun"] !== true) return reply;
  const options = isJsonObject(request["options"]) ? request["options"] : {};
  if (!Object.entries(asksForReceipt).some(([name, value]) => options[name] === value)) return reply;
  const parsed = JSON.parse(reply) as { response: { warnings?: string[] } };
  // The receipt goes first, because the API server drops the last warnings when there are too many.
  parsed.response.warnings = [`receipt from ${operator} for ${route}`, ...(parsed.response.warnings ?? [])];
  return JSON.stringify(parsed);
}

/** The routes for which an operator's receipts are in the API server's `Warning` header. */
export function receiptsIn(header: string, operator: string): string[] {
  const receipts = [...header.matchAll(/299 - "receipt from (\S+) for ([^\s"]+)"/g)];
  return receipts.flatMap(([, sender, route = ""]) => (sender === operator ? [route] : []));
}
