import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const base = ["runtime/base/"];
const model = [...base, "runtime/kube/"];
const client = [...model, "runtime/client/"];
const cache = [...client, "runtime/telemetry/", "runtime/cache/"];
const admission = [...cache, "runtime/admission/"];
const declarations = [...admission, "runtime/reconcile/", "runtime/operator/"];

/** What each place may import, besides itself. docs/architecture.md shows the same table. */
const mayImport: Record<string, string[]> = {
  "runtime/base/": [],
  "runtime/telemetry/": base,
  "runtime/kube/": base,
  "runtime/cel/": [...model, "runtime/simulator/schema-formats.ts"],
  "runtime/simulator/": [...model, "runtime/admission/", "runtime/cel/"],
  "runtime/client/": model,
  "runtime/cache/": cache,
  "runtime/admission/": cache,
  "runtime/lookups/": admission,
  "runtime/uniqueness/": [...admission, "runtime/lookups/"],
  "runtime/reconcile/": admission,
  "runtime/operator/": declarations,
  "runtime/audit/": declarations,
  "runtime/testing/": [...declarations, "runtime/simulator/"],
  "certs/": cache,
  "server/": ["runtime/", "certs/"],
  "cli/init/templates/": [],
  "cli/": ["runtime/", "certs/", "server/"],
  "index.ts": ["runtime/", "server/", "cli/"],
  "apis/": ["index.ts"],
  "handlers/": ["index.ts", "apis/"],
  "controllers/": ["index.ts", "apis/", "handlers/"],
  "gatehouse.ts": ["index.ts", "apis/", "handlers/", "controllers/", "package.json"],
  "terraform.ts": ["apis/", "handlers/", "gatehouse.ts"],
  "main.ts": ["cli/", "gatehouse.ts"],
  "examples/": [],
};
/** The design card's packages come first. Each must be used, and only in its home. */
const homes = {
  "@kubernetes/client-node/dist/config": "runtime/client/",
  fastify: "server/",
  selfsigned: "certs/",
  pino: "runtime/telemetry/",
  "@marcbachmann/cel-js": "runtime/cel/",
  commander: "cli/",
};

const sources = Object.keys(mayImport).flatMap((place) => {
  const paths = place.endsWith("/")
    ? readdirSync(place, { recursive: true }).map((path) => place + String(path))
    : [place];
  return paths
    .filter((path) => path.endsWith(".ts") && Object.keys(mayImport).find((one) => path.startsWith(one)) === place)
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

test("no files import each other in a circle, even for types alone", () => {
  const imported = new Map(
    sources.map(({ path, imports }) => [
      path,
      imports.filter((specifier) => specifier.startsWith(".")).map((specifier) => join(dirname(path), specifier)),
    ]),
  );
  const circles: string[] = [];
  const done = new Set<string>();
  const visit = (path: string, trail: string[]) => {
    if (trail.includes(path)) circles.push([...trail.slice(trail.indexOf(path)), path].join(" > "));
    else if (!done.has(path)) for (const next of imported.get(path) ?? []) visit(next, [...trail, path]);
    done.add(path);
  };
  for (const path of imported.keys()) visit(path, []);
  expect(circles).toEqual([]);
});

test.each(["runtime/base/", "runtime/kube/"])("%s does no I/O", (place) => {
  const files = sources.filter((source) => source.place === place);
  expect(files.filter(({ text }) => /"node:|\bfetch\(|\bprocess\./.test(text)).map(({ path }) => path)).toEqual([]);
});

test("the command line gives no verdicts: it makes no finding, and runs no rule", () => {
  const judging = /severity: "|admission\/(?:pipeline|mutate|validate)/;
  const commands = sources.filter(({ path }) => /^cli\/(?:[^/]+|.*\/(?:command|flags|formats\/.*)\.ts)$/.test(path));
  expect(commands.filter(({ text }) => judging.test(text)).map(({ path }) => path)).toEqual([]);
});

test.each(Object.entries(homes))("%s does its job in %s, and nowhere else", (library, place) => {
  const users = sources.filter(({ imports }) => imports.some((specifier) => specifier.startsWith(library)));
  expect([...new Set(users.map((user) => user.place))]).toEqual([place]);
  // An import of types alone, or one that waits for a rare case, would leave the job to other code. Most starts issue no
  // certificate, so selfsigned alone is loaded when it is needed.
  const how = library === "selfsigned" ? "await import\\(" : "^import (?!type )[^;]* from ";
  const forValues = new RegExp(`${how}"${library}`, "m");
  expect(users.some(({ text }) => forValues.test(text))).toBe(true);
});

test("vitest runs the tests, and nothing but Fastify serves HTTP", () => {
  expect(JSON.parse(readFileSync("package.json", "utf8")).scripts.test).toContain("vitest run");
  const ownServer = /import \{[^}]*\bcreateServer\b[^}]*\} from "node:http|\bhttps?\.createServer/;
  expect(sources.filter(({ text }) => ownServer.test(text)).map(({ path }) => path)).toEqual([]);
});

test("docs/architecture.md lists a review's way to its rule, in at most 8 files", () => {
  const section = readFileSync("docs/architecture.md", "utf8").split("## A review's way")[1]!.split("\n## ")[0]!;
  const files = [...section.matchAll(/^\| `(\S+\.ts)`/gm)].map(([, path]) => path);
  expect(files.filter((file) => sources.some(({ path }) => path === file))).toEqual(files);
  expect([files.length > 0, files.length <= 8]).toEqual([true, true]);
});

test("only the command line touches argv, the environment and signals, and nothing exits the process", () => {
  const using = (pattern: RegExp) => sources.filter(({ text }) => pattern.test(text)).map(({ path }) => path);
  // The test kit has to find its binaries, and an example's main.ts is its command line. Two more reads are part of
  // Kubernetes' own contracts: a Pod finds the API server in two variables, and a credential plugin inherits them all.
  expect(
    using(/process\.(argv|env|on\()/).filter(
      (path) => !/^(cli\/|runtime\/testing\/|examples\/[^/]+\/main\.ts)/.test(path),
    ),
  ).toEqual(["runtime/client/kubectl-config.ts"]);
  expect(using(/process\.exit\(/)).toEqual([]);
});

test("the top level has the design card's six folders, and six more", () => {
  const tracked = execFileSync("git", ["ls-files"], { encoding: "utf8" }).split("\n");
  const folders = new Set(tracked.flatMap((path) => /^([^.][^/]*)\//.exec(path)?.[1] ?? []));
  const card = ["server", "handlers", "controllers", "certs", "charts", "test"];
  expect([...folders].sort()).toEqual([...card, "runtime", "cli", "apis", "docs", "examples", "scripts"].sort());
});

test("no file is a catch-all", () => {
  expect(sources.filter(({ path }) => /\b(utils?|helpers?|common)\b/.test(path))).toEqual([]);
});

test("docs/architecture.md names every place", () => {
  const page = readFileSync("docs/architecture.md", "utf8");
  expect(Object.keys(mayImport).filter((place) => !page.includes(`| \`${place}\``))).toEqual([]);
});
