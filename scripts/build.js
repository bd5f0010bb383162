// Bundles the command and the two library entry points into dist/, with type declarations.
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { noticesFor } from "./notices.js";

process.chdir(join(import.meta.dirname, ".."));

// KubeConfig imports the generated API client and node-fetch, for methods that we never call. Loading them costs 0.6 s
// and 50 MiB, so the bundle gets empty modules in their place.
const onlyKubeConfig = {
  name: "only-kube-config",
  setup(bundler) {
    bundler.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ importer, path }) => {
      return /client-node.dist.config\.js$/.test(importer) ? { path, namespace: "unused" } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({
      contents: "export let createConfiguration, ServerConfiguration, Headers;",
    }));
  },
};

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { main: "main.ts", index: "index.ts", testing: "runtime/testing/index.ts", terraform: "terraform.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // Identifiers are not minified, so that stack traces and profiles can be read.
  minifySyntax: true,
  legalComments: "none",
  // The CommonJS dependencies need a `require` function to load Node's own modules.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  plugins: [onlyKubeConfig],
  metafile: true,
  logLevel: "warning",
});
chmodSync("dist/main.js", 0o755);
writeFileSync("dist/THIRD-PARTY-LICENSES.txt", noticesFor(Object.keys(metafile.inputs)));
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], { stdio: "inherit" });
writeFileSync("dist/.built", "");
