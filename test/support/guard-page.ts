import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import type { ControlPlane } from "kube-gatehouse/testing";
import { serveProgram } from "./example-process.ts";

export const guardPage = "docs/built-in-kinds.md";

/** Compiles the page's files as a reader would put them together, and serves the operator until the test ends. */
export async function serveGuardPage(plane: ControlPlane) {
  // Inside the package, its own name resolves to the built library.
  mkdirSync("examples/.build", { recursive: true });
  const folder = mkdtempSync(resolve("examples/.build/page-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));

  const blocks = [...readFileSync(guardPage, "utf8").matchAll(/^```ts\n\/\/ (\w+)\.ts\n(.*?)^```/gms)];
  const files = Object.fromEntries(blocks.map(([, name, text]) => [name!, text!]));
  const added = Object.keys(files).filter((name) => name !== "guard");
  const imports = added.map((name) => `import { ${name} } from "./${name}.js";\n`).join("");
  files["guard"] = imports + files["guard"]!.replace("handlers: [", `handlers: [${added.join()}, `);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, `${name}.ts`), text);

  const compilerOptions = { strict: true, module: "nodenext", target: "es2023", skipLibCheck: true, rootDir: "." };
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({ compilerOptions: { ...compilerOptions, types: ["node"] } }),
  );
  const compiled = await promisify(execFile)("node_modules/.bin/tsc", ["-p", folder]).catch((failed) => failed);
  expect(compiled.stdout).toBe("");
  await plane.kubectl(["create", "namespace", "guard"]);
  return serveProgram(plane, [join(folder, "guard.js")]);
}

/** Runs each `$ kubectl …` line of a page, in order. Each must print what the page shows below it. */
export async function expectTranscript(plane: ControlPlane, page: string) {
  const steps = [...readFileSync(page, "utf8").matchAll(/^\$ kubectl (.*)\n((?:[^$`].*\n)*)/gm)];
  expect(steps.length).toBeGreaterThan(0);
  for (const [, args, shown] of steps) {
    const { stdout, stderr } = await plane.kubectl(args!.split(" "));
    // The formatter strips the spaces that kubectl leaves at the ends of lines.
    expect.soft((stdout + stderr).replace(/ +$/gm, ""), args).toBe(shown);
  }
}
