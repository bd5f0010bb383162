import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

/**
 * Gives a file's path from the root of the repository, which is how GitHub knows it, or nothing for a file outside.
 * Outside a Git repository, the current folder is the root.
 */
export function repositoryPaths(): (file: string) => string | undefined {
  const root = repositoryAround(resolve()) ?? resolve();
  return (file) => {
    if (file === "<stdin>") return "stdin";
    const parts = relative(root, file).split(sep);
    return parts[0] === ".." || isAbsolute(parts.join(sep)) ? undefined : parts.join("/");
  };
}

function repositoryAround(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
}
