import { statSync } from "node:fs";
import { messageOf } from "../../runtime/base/text.ts";
import { sameKind } from "../../runtime/kube/kind.ts";
import type { KubeObject } from "../../runtime/kube/object.ts";
import type { Operator } from "../../runtime/operator/operator.ts";
import type { Manifest } from "./files/manifests.ts";
import { readFiles } from "./files/read-files.ts";
import { limits } from "./files/unreadable.ts";

/**
 * Reads the operator's attachments that were given, each as a path or, in a Test, as the JSON itself. Throws if one
 * cannot be read, or if it is unclear which manifest it belongs to.
 */
export async function readAttachments(
  { attachments = {} }: Operator,
  given: object,
  manifests: readonly Manifest[],
): Promise<Record<string, unknown>> {
  const read: Record<string, unknown> = {};
  for (const [name, source] of Object.entries(given).filter(([key]) => Object.hasOwn(attachments, key))) {
    const attachment = attachments[name] as NonNullable<Operator["attachments"]>[string];
    const owners = manifests.filter(({ value }) =>
      attachment.kinds.some((kind) => sameKind(kind, value as unknown as KubeObject)),
    );
    if (owners.length !== 1) {
      const kinds = attachment.kinds.map(({ kind }) => kind).join(" or ");
      throw new Error(`a ${name} belongs to exactly one ${kinds}, and the files hold ${owners.length}`);
    }
    const text = typeof source === "string" ? await textOf(source) : JSON.stringify(source);
    read[name] = await attachment.read(Buffer.from(text)).catch((cause: unknown) => {
      throw new Error(`${typeof source === "string" ? source : name} ${messageOf(cause)}`, { cause });
    });
  }
  return read;
}

async function textOf(path: string): Promise<string> {
  const isFolder = path !== "-" && statSync(path, { throwIfNoEntry: false })?.isDirectory();
  for await (const file of isFolder ? [] : readFiles([path])) if ("text" in file) return file.text;
  throw new Error(`${path} must be one file, of at most ${limits.fileBytes / 2 ** 20} MiB`);
}
