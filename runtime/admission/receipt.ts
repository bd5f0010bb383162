// The result of a dry run does not show whether a webhook answered: under failurePolicy Ignore a dead webhook looks like
// a pass, and one webhook's denial hides what the others did. The API server does pass on every webhook's warnings, so
// `doctor` asks for a receipt in a warning. The verdict is the same with or without one.

/** A dry run asks for a receipt by naming this field manager. */
export const receiptFieldManager = "kube-gatehouse-doctor";
/**
 * A delete has no field manager. Its only free-form option that reaches a webhook is the grace period, which a dry run
 * never uses, so it asks with this one: an arbitrary number that no other client is likely to send.
 */
export const receiptGracePeriodSeconds = 362_867;

export function asksForReceipt({ fieldManager, gracePeriodSeconds }: Record<string, unknown>): boolean {
  return fieldManager === receiptFieldManager || gracePeriodSeconds === receiptGracePeriodSeconds;
}

export function receiptFor(operator: string, route: string): string {
  return `receipt from ${operator} for ${route}`;
}

/** The routes for which an operator's receipts are in the API server's `Warning` header. */
export function receiptsIn(header: string, operator: string): string[] {
  const receipts = [...header.matchAll(/299 - "receipt from (\S+) for ([^\s"]+)"/g)];
  return receipts.flatMap(([, sender, route = ""]) => (sender === operator ? [route] : []));
}
