import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { promisify } from "node:util";

const linesOf = (path: string) =>
  readFileSync(path, "utf8")
    .split("\n")
    .filter((line) => line && !line.startsWith("#"));

/** Flags that only BuildKit has, here-documents, and a variable that only BuildKit sets and that has no default. */
const needsBuildKit = /--(?:mount|link|chmod|parents|exclude|network)\b|<<|\$\{?(?:BUILD|TARGET)[A-Z]+\b(?!:-)/;

/**
 * Follows a project's Dockerfile with no container engine: each stage is a folder under `folder`. Without `npm`, the
 * installed packages stand in for `npm ci`. Throws on an instruction that it, or Docker's classic builder, cannot follow.
 */
export async function buildImage(
  folder: string,
  project = ".",
  npm?: (cwd: string, args: string[]) => Promise<unknown>,
) {
  const context = contextIn(join(folder, "context"), project);
  const image = { root: "", workdir: "", user: "", entrypoint: [] as string[] };
  for (const line of linesOf(join(project, "Dockerfile"))) {
    if (needsBuildKit.test(line)) throw new Error(`"${line}" needs BuildKit`);
    const [instruction, ...words] = line.split(" ") as [string, ...string[]];
    if (instruction === "FROM") image.root = join(folder, / AS (\w+)$/.exec(line)?.[1] ?? "image");
    else if (instruction === "WORKDIR") mkdirSync((image.workdir = join(image.root, words[0]!)), { recursive: true });
    else if (instruction === "COPY") {
      const from = words[0]!.startsWith("--from=") ? join(folder, words.shift()!.slice("--from=".length)) : context;
      const target = join(image.workdir, words.pop()!);
      for (const source of words.map((word) => join(from, word))) {
        cpSync(source, statSync(source).isFile() ? join(target, basename(source)) : target, { recursive: true });
      }
    } else if (line.startsWith("RUN npm ci") && npm) await npm(image.workdir, words.slice(1));
    else if (line.startsWith("RUN npm ci")) symlinkSync(resolve("node_modules"), join(image.workdir, "node_modules"));
    else if (line.startsWith("RUN node "))
      await promisify(execFile)(process.execPath, words.slice(1), { cwd: image.workdir });
    else if (instruction === "USER") image.user = words[0]!;
    else if (instruction === "ENTRYPOINT") image.entrypoint = JSON.parse(words.join(" "));
    else if (instruction !== "EXPOSE" && instruction !== "CMD") throw new Error(`cannot follow "${line}"`);
  }
  return image;
}

export type Image = Awaited<ReturnType<typeof buildImage>>;

/** Copies what .dockerignore lets through. */
function contextIn(folder: string, project: string): string {
  const [everything, ...exceptions] = linesOf(join(project, ".dockerignore"));
  if (everything !== "*") throw new Error(".dockerignore no longer lists what to keep");
  const kept = exceptions.map((line) => new RegExp(`^${line.slice(1).replaceAll(".", "\\.").replaceAll("*", ".*")}$`));
  for (const name of readdirSync(project).filter((entry) => kept.some((pattern) => pattern.test(entry)))) {
    cpSync(join(project, name), join(folder, name), { recursive: true });
  }
  return folder;
}
