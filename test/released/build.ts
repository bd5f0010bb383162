import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import type { Image } from "../support/image.ts";

/** Takes a commit from the repository's history into an empty folder, and builds it on the installed packages. */
export async function buildRelease(commit: string, folder: string): Promise<Image & { chart: string }> {
  execFileSync("tar", ["-x", "-C", folder], {
    input: execFileSync("git", ["archive", commit], { maxBuffer: 2 ** 28 }),
  });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  await build({
    absWorkingDir: folder,
    entryPoints: ["main.ts"],
    outdir: "dist",
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "node",
  });
  const chart = join(folder, "charts/gatehouse");
  return { root: folder, workdir: folder, user: "", entrypoint: ["node", "dist/main.js"], chart };
}
