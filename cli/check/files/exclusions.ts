import { isAbsolute, normalize, relative, resolve, sep } from "node:path";
import picomatch from "picomatch";

/** Whether to leave out a path, which was reached from `root`, a path on the command line. */
export type Exclusion = (path: string, root: string) => boolean;

/**
 * A glob is tried on the path from the current folder, and on the path from `root`. With no slash it matches a name at
 * any depth, and one that matches a folder matches everything in it.
 */
export function excluding(globs: readonly string[]): Exclusion {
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
