import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const telemetry = "runtime/telemetry/";
const kube = [telemetry, "runtime/kube/"];

/** What each place may import, besides itself. docs/architecture.md shows the same table. */
const mayImport: Record<string, string[]> = {
  [telemetry]: [],
  "runtime/kube/": [telemetry],
  "runtime/admission/": kube,
  "runtime/reconcile/": kube,
  "runtime/testing/": ["runtime/"],
  "certs/": kube,
  "server/": [...kube, "runtime/admission/", "runtime/reconcile/", "certs/"],
  "cli/": ["runtime/", "certs/", "server/"],
  "index.ts": [...kube, "runtime/admission/", "runtime/reconcile/", "server/", "cli/"],
  "apis/": ["index.ts"],
  "handlers/": ["index.ts", "apis/"],
  "controllers/": ["index.ts", "apis/"],
  "gatehouse.ts": ["index.ts", "apis/", "handlers/", "controllers/", "package.json"],
  "main.ts": ["index.ts", "gatehouse.ts"],
  "examples/": [],
};
const soleUsers = {
  "@kubernetes/client-node": "runtime/kube/",
  selfsigned: "certs/",
  fastify: "server/",
  commander: "cli/",
};

const sources = Object.keys(mayImport).flatMap((place) => {
  const paths = place.endsWith("/")
    ? readdirSync(place, { recursive: true }).map((path) => place + String(path))
    : [place];
  return paths
    .filter((path) => path.endsWith(".ts"))
    .map((path) => {
      const text = readFileSync(path, "utf8");
      const imports = [...text.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, specifier]) => specifier!);
      return { place, path, text, imports };
    });
});

test("imports follow the layers", () => {
  const breaches = sources.flatMap(({ place, path, imports }) =>
    imports
      .filter((specifier) => specifier.startsWith("."))
      .map((specifier) => join(dirname(path), specifier))
      .filter((target) => ![place, ...mayImport[place]!].some((allowed) => target.startsWith(allowed)))
      .map((target) => `${path} imports ${target}`),
  );
  expect(breaches).toEqual([]);
});

test.each(Object.entries(soleUsers))("%s is used only in %s", (library, place) => {
  const users = sources.filter(({ imports }) => imports.some((specifier) => specifier.startsWith(library)));
  expect([...new Set(users.map((user) => user.place))]).toEqual([place]);
});

test("only the command line touches argv, the environment and signals, and nothing exits the process", () => {
  const using = (pattern: RegExp) => sources.filter(({ text }) => pattern.test(text)).map(({ path }) => path);
  // The test kit has to find its binaries, and an example's main.ts is its command line.
  expect(
    using(/process\.(argv|env|on\()/).filter(
      (path) => !/^(cli\/|runtime\/testing\/|examples\/[^/]+\/main\.ts)/.test(path),
    ),
  ).toEqual([]);
  expect(using(/process\.exit\(/)).toEqual([]);
});

test("no file is a catch-all", () => {
  expect(sources.filter(({ path }) => /\b(utils?|helpers?|common)\b/.test(path))).toEqual([]);
});

test("docs/architecture.md names every place", () => {
  const page = readFileSync("docs/architecture.md", "utf8");
  expect(Object.keys(mayImport).filter((place) => !page.includes(`| \`${place}\``))).toEqual([]);
});
