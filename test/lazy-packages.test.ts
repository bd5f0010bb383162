import { build } from "esbuild";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

// Node finds the names that a CommonJS package exports, and the types promise them. The bundle's chunk for a lazily
// imported one has only `default`, so any other name is undefined there, and only there.
test("a package that is imported lazily is taken by its default export alone", async () => {
  const { metafile } = await build({
    entryPoints: ["main.ts", "index.ts", "runtime/testing/index.ts"],
    outdir: "unused",
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
    write: false,
    metafile: true,
  });
  const lazy = Object.keys(metafile.inputs).flatMap((file) =>
    (readFileSync(file, "utf8").match(/^.*(?<!typeof )\bimport\(\s*"(?!\.|node:).*/gm) ?? []).map(
      (line) => `${file}: ${line.trim()}`,
    ),
  );
  expect(lazy.length).toBeGreaterThan(0);
  expect(lazy.filter((line) => !/const \{ default: \w+ \} = await import\(/.test(line))).toEqual([]);
});
