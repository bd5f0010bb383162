import { receiptFieldManager, receiptGracePeriodSeconds, receiptsIn } from "../../../runtime/admission/receipt.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { collectionPath } from "../../../runtime/client/client.ts";
import type { Kind } from "../../../runtime/kube/kind.ts";
import { keyOf, type KubeObject } from "../../../runtime/kube/object.ts";
import type { Installation } from "../installation.ts";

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

export async function sendDryRun({ client, assembly }: Installation, dryRun: DryRun): Promise<DryRunResult> {
  const { operation, kind, object, subresource } = dryRun;
  const collection = collectionPath(kind, object.metadata.namespace);
  const segments = [object.metadata.name, ...(subresource ? [subresource] : [])];
  const path = [collection, ...segments.map(encodeURIComponent)].join("/");
  const calls = {
    create: { method: "POST", path: collection, body: { ...object, apiVersion: kind.apiVersion, kind: kind.kind } },
    update: { method: "PATCH", path, contentType: "application/merge-patch+json", body: {} },
    // When a delete has a body, the API server ignores its query. Without dryRun here, the delete would be real.
    delete: { method: "DELETE", path, body: { dryRun: ["All"], gracePeriodSeconds: receiptGracePeriodSeconds } },
  } as const;
  let receipts: string[] = [];
  try {
    await client.call({
      ...calls[operation],
      action: `dry-run ${operation} of ${kind.kind} ${keyOf(object.metadata)}`,
      query: { dryRun: "All", fieldManager: receiptFieldManager },
      timeoutMs,
      onHeaders: ({ warning = "" }) => void (receipts = receiptsIn(warning, assembly.name)),
    });
    return { receipts, error: undefined };
  } catch (error) {
    if (error instanceof ApiError) return { receipts, error };
    throw error;
  }
}
