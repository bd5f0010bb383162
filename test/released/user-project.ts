import { execFile } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/** Compiles TypeScript files in a folder as a strict user would. Gives the compiler's errors, or "". */
export function compile(folder: string, files: string[], options: object) {
  const compilerOptions = { target: "es2023", module: "nodenext", types: ["node"], strict: true, skipLibCheck: true };
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ files, compilerOptions: { ...compilerOptions, ...options } }),
  );
  return new Promise<string>((done) =>
    execFile(
      process.execPath,
      ["node_modules/typescript/bin/tsc", "-p", folder],
      { maxBuffer: 2 ** 26 },
      (error, stdout) => done(error ? stdout || error.message : ""),
    ),
  );
}

/** Builds ./program in an empty folder, with the package at `root` installed. Gives the folder of the result. */
export async function buildProgram(folder: string, root = ".", files = ["main.ts", "review.ts", "shards.ts"]) {
  cpSync("test/released/program", folder, { recursive: true });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(resolve(root), join(folder, "node_modules/kube-gatehouse"));
  symlinkSync(resolve("node_modules/@types"), join(folder, "node_modules/@types"));
  const errors = await compile(folder, files, {
    outDir: "out",
    rewriteRelativeImportExtensions: true,
  });
  if (errors) throw new Error(errors);
  return join(folder, "out");
}
