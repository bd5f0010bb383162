import { receiptFieldManager, receiptGracePeriodSeconds, receiptsIn } from "../../../runtime/admission/receipt.ts";
import { stringifyJson } from "../../../runtime/base/json.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { collectionPath, type Client } from "../../../runtime/client/client.ts";
import type { Call } from "../../../runtime/client/transport.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";

// This is the only file of `doctor` that sends anything but a read, and all that it sends are dry runs.

/** A write to try. An update changes nothing, so it and a delete need only the object's name. */
export interface DryRun {
  operation: "create" | "update" | "delete";
  kind: Kind;
  object: Pick<KubeObject, "metadata">;
  subresource?: string | undefined;
}

export interface DryRunResult {
  /** The routes of ours that answered. */
  receipts: string[];
  /** The API server's refusal, if it gave one. */
  error: ApiError | undefined;
}

/** Longer than the 34 s after which the API server gives up on a write, so that its error arrives. */
const timeoutMs = 40_000;

/** Gives a function that sends dry runs. One that serves several webhooks is sent only once. */
export function dryRunner(client: Client, operator: string): (dryRun: DryRun) => Promise<DryRunResult> {
  const sent = new Map<string, Promise<DryRunResult>>();
  async function send(call: Call): Promise<DryRunResult> {
    let receipts: string[] = [];
    try {
      await client.call({ ...call, onHeaders: ({ warning = "" }) => void (receipts = receiptsIn(warning, operator)) });
      return { receipts, error: undefined };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return { receipts, error };
    }
  }
  return (dryRun) => {
    const call = callOf(dryRun);
    const key = stringifyJson(call);
    const outcome = sent.get(key) ?? send(call);
    sent.set(key, outcome);
    return outcome;
  };
}

function callOf({ operation, kind, object, subresource }: DryRun): Call {
  const [fieldManager, gracePeriodSeconds] = [receiptFieldManager, receiptGracePeriodSeconds];
  const collection = collectionPath(kind, object.metadata.namespace);
  const segments = [object.metadata.name, ...(subresource ? [subresource] : [])];
  const path = [collection, ...segments.map(encodeURIComponent)].join("/");
  const action = `dry-run ${operation} of ${kind.kind} ${keyOf(object.metadata)}`;
  const common = { action, timeoutMs, query: { dryRun: "All", fieldManager } };
  switch (operation) {
    case "create":
      return {
        ...common,
        method: "POST",
        path: collection,
        body: { ...object, apiVersion: kind.apiVersion, kind: kind.kind },
      };
    case "update":
      return { ...common, method: "PATCH", path, contentType: "application/merge-patch+json", body: {} };
    case "delete":
      // When a delete has a body, the API server ignores its query. Without dryRun here, the delete would be real.
      return { ...common, method: "DELETE", path, body: { dryRun: ["All"], gracePeriodSeconds } };
  }
}
