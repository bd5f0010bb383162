import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import picomatch from "picomatch";
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, join, normalize, relative, resolve, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import { messageOf, nameList } from "../../../runtime/base/text.ts";
import { SourceFile, type Origin } from "./source.ts";
import { limits } from "./unreadable.ts";

/** A file that was not read. */
export interface Unread {
  name: string;
  cause: "too large" | "broken link";
  /** For a file that was found in a folder: its text in chunks, to tell whose file it is. */
  walkedText?: () => AsyncIterable<string>;
}

export interface ReadOptions {
  /** Globs of paths to leave out. */
  exclude?: readonly string[];
  /** Files and folders that someone else reads. They are left out of a folder that holds them. */
  readElsewhere?: readonly string[];
}

interface Walk {
  root: string;
  isExcluded: Exclusion;
  seen: Set<string>;
  named: ReadonlySet<string>;
}

const manifestName = /\.(?:ya?ml|json)$|^Kustomization$/i;
export const kustomizationName = /(?:^|[\\/])(?:kustomization\.ya?ml|Kustomization)$/;

/** Reads files and folders in order of path, however they were given, and then `-`. Each file is read once. */
export async function* readFiles(
  paths: readonly string[],
  { exclude = [], readElsewhere = [] }: ReadOptions = {},
): AsyncGenerator<SourceFile | Unread> {
  const isExcluded = excluding(exclude);
  const roots = inPathOrder(paths.filter((path) => path !== "-"));
  try {
    const named = new Set(roots.map(identityOf));
    const elsewhere = readElsewhere.filter((path) => path !== "-").map(identityOf);
    const seen = new Set(elsewhere.filter((identity) => !named.has(identity)));
    for (const root of roots) if (!isExcluded(root, root)) yield* readPath(root, { root, isExcluded, seen, named });
  } catch (cause) {
    const { errno = 0, path = nameList(roots) } = cause as NodeJS.ErrnoException;
    throw new Error(`cannot read ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? messageOf(cause)}`, { cause });
  }
  if (paths.includes("-")) yield sourceOf("<stdin>", await readStream(process.stdin), "piped");
}

/** The order in which a search of their common folder would reach the paths. */
export function inPathOrder(paths: readonly string[]): string[] {
  const keyed = paths.map((path) => ({ path, key: `${resolve(path).replaceAll(sep, "\x01")}\0${path}` }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ path }) => path);
}

async function* readPath(path: string, walk: Walk): AsyncGenerator<SourceFile | Unread> {
  const stats = statSync(path);
  const identity = identityOf(path);
  if (walk.seen.has(identity)) return;
  walk.seen.add(identity);
  const origin = walk.named.has(identity) ? "named" : "walked";
  if (stats.isDirectory()) {
    for (const { child, isBroken } of childrenOf(path)) {
      if (walk.isExcluded(child, walk.root)) continue;
      if (isBroken) yield { name: child, cause: "broken link" };
      else yield* readPath(child, walk);
    }
  } else if (stats.size > limits.fileBytes) {
    const walkedText = (): AsyncIterable<string> => createReadStream(path, "latin1");
    yield { name: path, cause: "too large", ...(origin === "walked" && { walkedText }) };
  } else if (stats.isFile()) yield sourceOf(path, readFileSync(path), origin);
  // A pipe, as from `<(helm template .)`, has no size to ask for.
  else yield sourceOf(path, await readStream(createReadStream(path)), "piped");
}

function identityOf(path: string): string {
  const { dev, ino } = statSync(path, { bigint: true });
  return `${dev} ${ino}`;
}

function childrenOf(folder: string): { child: string; isBroken: boolean }[] {
  const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    if (entry.name.startsWith(".") || entry.name === "node_modules") return [];
    const child = join(folder, entry.name);
    const target = !entry.isSymbolicLink() ? entry : existsSync(child) ? statSync(child) : undefined;
    // A broken link with a manifest's name is kept, to be reported.
    const isWanted = target?.isDirectory() || (manifestName.test(entry.name) && (target?.isFile() ?? true));
    return isWanted ? { child, isBroken: !target } : [];
  });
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

function sourceOf(name: string, bytes: Buffer, origin: Origin): SourceFile | Unread {
  if (bytes.length > limits.fileBytes) return { name, cause: "too large" };
  return new SourceFile(name, legacyHookDecode(bytes), origin);
}

/** Whether to leave out a path, which was reached from `root`, a path on the command line. */
type Exclusion = (path: string, root: string) => boolean;

/**
 * A glob is tried on the path from the current folder, and on the path from `root`. With no slash it matches a name at
 * any depth, and one that matches a folder matches everything in it.
 */
function excluding(globs: readonly string[]): Exclusion {
  const cleaned = globs.map((glob) => (glob.startsWith("./") ? glob : normalize(glob)).replace(/\/+$/, ""));
  const matches = matcherOf(cleaned.filter((glob) => !isAbsolute(glob)));
  const matchesAbsolute = matcherOf(cleaned.filter((glob) => isAbsolute(glob)));
  return (path, root) =>
    [relative(".", path), relative(root, path)].some((from) => from !== "" && matches(from)) ||
    matchesAbsolute(resolve(path));
}

function matcherOf(globs: readonly string[]): (path: string) => boolean {
  const anchored = globs.map((glob) => (glob.includes("/") ? glob : `**/${glob}`));
  const matches = picomatch([...anchored, ...anchored.map((glob) => `${glob}/**`)], { dot: true, nonegate: true });
  return (path) => matches(path.replaceAll(sep, "/"));
}
