import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { findConda, findOnPath } from "../../runtime/testing/binaries.ts";

const cache = join(import.meta.dirname, "../../.gatehouse");
const link = join(cache, "opentofu");

/** The path of `tofu`: on `PATH`, or installed once into `.gatehouse`. Give the hook that calls this a few minutes. */
export async function openTofu(): Promise<string> {
  const found = findOnPath("tofu", [link]) ?? findOnPath("tofu");
  if (found) return found;
  const conda = findConda();
  if (!conda) throw new Error("these tests need OpenTofu 1.11: put tofu on PATH, or install micromamba");
  await mkdir(cache, { recursive: true });
  await writeFile(join(cache, ".gitignore"), "*\n");
  const folder = await mkdtemp(join(cache, "opentofu-"));
  try {
    const args = ["create", "--yes", "--prefix", join(folder, "env"), "--override-channels", "--channel"];
    await promisify(execFile)(conda, [...args, "conda-forge", "opentofu=1.11"], { maxBuffer: Infinity });
    // The link is made last, so that an install that was interrupted, or is still running, never looks complete.
    await symlink(join(basename(folder), "env", "bin"), link);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  return join(link, "tofu");
}
