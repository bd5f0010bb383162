import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "vitest";
import { folderWith } from "../cli/run-command.ts";
import { compile } from "../released/user-project.ts";

/** Compiles the files strictly against the built package, in a folder that lasts until the test ends. */
export async function compiledProject(files: Record<string, string>, options: object = {}) {
  const folder = folderWith(files);
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(resolve("."), join(folder, "node_modules/kube-gatehouse"));
  symlinkSync(resolve("node_modules/@types"), join(folder, "node_modules/@types"));
  expect(await compile(folder, Object.keys(files), options)).toBe("");
  return folder;
}
