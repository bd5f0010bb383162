import { createReadStream, readdirSync, readFileSync, statSync, type BigIntStats } from "node:fs";
import { join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { messageOf } from "../../runtime/base/text.ts";
import { SourceFile } from "./source.ts";
import { limits } from "./unreadable.ts";

/** A file that was not read, since it is past the limit of size. */
export interface Oversized {
  oversized: string;
}

const manifestName = /\.(?:ya?ml|json)$/i;

/** Reads files, folders and `-`, in the order given. A file that is reached twice is read once. */
export async function* readFiles(paths: readonly string[]): AsyncGenerator<SourceFile | Oversized> {
  const [seen, named] = [new Set<string>(), new Set<string>()];
  for (const path of paths) if (path !== "-") named.add(identityOf(await statsOf(path)));
  for (const path of new Set(paths)) {
    if (path === "-") yield sourceOf("<stdin>", await readStream(process.stdin), false);
    else yield* readPath(path, seen, named);
  }
}

async function* readPath(
  path: string,
  seen: Set<string>,
  named: ReadonlySet<string>,
): AsyncGenerator<SourceFile | Oversized> {
  const stats = await statsOf(path);
  const identity = identityOf(stats);
  if (seen.has(identity)) return;
  seen.add(identity);
  if (stats.isDirectory()) {
    for (const child of await naming(path, () => childrenOf(path))) yield* readPath(child, seen, named);
  } else if (stats.size > limits.fileBytes) yield { oversized: path };
  else {
    // A pipe, as from `<(helm template .)`, has no size to ask for.
    const read = (): Buffer | Promise<Buffer> =>
      stats.isFile() ? readFileSync(path) : readStream(createReadStream(path));
    yield sourceOf(path, await naming(path, read), !named.has(identity));
  }
}

function statsOf(path: string): Promise<BigIntStats> {
  return naming(path, () => statSync(path, { bigint: true }));
}

function identityOf({ dev, ino }: BigIntStats): string {
  return `${dev} ${ino}`;
}

function childrenOf(folder: string): string[] {
  const wanted = readdirSync(folder, { withFileTypes: true }).filter((entry) => {
    if (entry.name.startsWith(".") || entry.name === "node_modules") return false;
    const target = entry.isSymbolicLink() ? statSync(join(folder, entry.name), { throwIfNoEntry: false }) : entry;
    // A broken link with a manifest's name is kept, to be reported.
    return target?.isDirectory() || (manifestName.test(entry.name) && (target?.isFile() ?? true));
  });
  return wanted.map(({ name }) => join(folder, name)).sort();
}

async function readStream(stream: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    if ((size += chunk.length) > limits.fileBytes) break;
  }
  return Buffer.concat(chunks);
}

function sourceOf(name: string, bytes: Buffer, isWalked: boolean): SourceFile | Oversized {
  if (bytes.length > limits.fileBytes) return { oversized: name };
  const mark = bytes.toString("hex", 0, 2);
  const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
  return new SourceFile(name, new TextDecoder(encoding).decode(bytes), isWalked);
}

async function naming<T>(path: string, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    const reason = getSystemErrorMap().get((cause as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(cause);
    throw new Error(`cannot read ${path}: ${reason}`, { cause });
  }
}
