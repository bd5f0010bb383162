import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../runtime/base/text.ts";

/** The parts of our own package.json that `init` reads. */
export interface OwnManifest {
  name: string;
  version: string;
  engines: object;
  files: string[];
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

export async function readOwnManifest(root: string): Promise<OwnManifest> {
  const manifest = JSON.parse(await readFile(join(root, "package.json"), "utf8")) as OwnManifest;
  if (manifest.files.every((path) => existsSync(join(root, path)))) return manifest;
  throw new Error(
    "init needs the whole npm package, which the container image lacks: run it from a clone or a tarball",
  );
}

export function tarballName({ name, version }: OwnManifest): string {
  return `${name}-${version}.tgz`;
}

/**
 * The running package as an npm tarball. A project that keeps this depends on the very code that made it, whether that
 * came from a clone, a tarball or a Git URL, and its image builds with no access to any of those.
 */
export async function packOwnPackage(root: string, manifest: OwnManifest): Promise<Buffer> {
  const copy = await mkdtemp(join(tmpdir(), "gatehouse-init-"));
  try {
    for (const path of [...manifest.files, "LICENSE", "README.md"]) {
      await cp(join(root, path), join(copy, path), { recursive: true });
    }
    // Packing runs the prepare script, which needs the sources. npm 10 runs it even under --ignore-scripts.
    await writeFile(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: undefined }, undefined, 2));
    await promisify(execFile)("npm", ["pack", "--loglevel=error", `--pack-destination=${copy}`], { cwd: copy });
    return await readFile(join(copy, tarballName(manifest)));
  } catch (cause) {
    throw new Error(`cannot pack ${manifest.name} with npm, so nothing was written: ${messageOf(cause)}`, { cause });
  } finally {
    await rm(copy, { recursive: true, force: true });
  }
}
