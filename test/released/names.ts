import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { objectsIn } from "../support/chart.ts";
import { rowsIn } from "../support/markdown.ts";
import { metricsIn } from "../support/prometheus.ts";

/** With these, gatehouse has every webhook. */
export const everyWebhook = ["--enable-namespace-protection", "--enable-revision-update-protection"];

/** What a built command prints, with no environment variable to change its defaults. */
export async function printedBy(main: string, ...args: string[]) {
  return (await promisify(execFile)(process.execPath, [main, ...args], { env: {}, maxBuffer: 2 ** 26 })).stdout;
}

/** One line for each name that users of the built package at `root` may have in their scripts and files. */
export async function namesIn(root: string): Promise<string[]> {
  const print = (...args: string[]) => printedBy(join(root, "dist/main.js"), ...args);
  const help = await print("--help");
  const lines = flagsIn("gatehouse", help);
  for (const [, command] of help.split("Commands:")[1]!.matchAll(/^ {2}(?!help)([a-z-]+)/gm)) {
    lines.push(`command ${command}`, ...flagsIn(command!, await print(command!, "--help")));
  }
  for (const { kind, metadata, webhooks } of objectsIn(await print("manifests", "webhooks", ...everyWebhook))) {
    for (const { name, clientConfig } of webhooks) {
      lines.push(`webhook ${kind}/${metadata.name} ${name} ${clientConfig.service.path}`);
    }
  }
  const ruleIds = rowsIn(await print("manifests", "rules")).map(([id]) => id!);
  // No command lists the ids that check and audit add.
  const cells = rowsIn(readFileSync(join(root, "docs/check.md"), "utf8")).flatMap(([cell]) => cell!.split(", "));
  const checkIds = cells.filter((cell) => /^[a-z-]+\/[a-z-]+$/.test(cell));
  lines.push(...[...ruleIds, ...checkIds].map((id) => `rule ${id}`));
  for (const { metadata, spec } of objectsIn(await print("manifests", "crds"))) {
    for (const { name, schema } of spec.versions) {
      lines.push(...fieldsIn(`field ${metadata.name.split(".")[0]}/${name} `, schema.openAPIV3Schema));
    }
  }
  const values = JSON.parse(readFileSync(join(root, "charts/gatehouse/values.schema.json"), "utf8"));
  return [...new Set([...lines, ...fieldsIn("value ", values, values.definitions)])].sort();
}

/**
 * Each flag's spellings, whether it takes a value, its environment variable, and the choices of flags and arguments.
 */
function flagsIn(command: string, help: string): string[] {
  return help.split(/\n(?= {2}\S)/).flatMap((entry) => {
    const [, term = "", description = ""] = /^ {2}(.+?) {2,}([^]*)/.exec(entry) ?? [];
    const [spellings, takes] = [term.match(/(?<![\w-])--?[\w-]+/g) ?? [], /[<[]/.test(term) ? " VALUE" : ""];
    const [, choices = ""] = /\(choices:((?:\s+"[^"]+",?)+)/.exec(description) ?? [];
    const [, env] = /env:\s+(\w+)/.exec(description) ?? [];
    return [
      ...spellings.map((spelling) => `flag ${command} ${spelling}${takes}`),
      ...(choices.match(/[^\s",]+/g) ?? []).map(
        (choice) => `choice ${command} ${spellings.at(-1) ?? "ARGUMENT"} ${choice}`,
      ),
      ...(env ? [`env ${command} ${env}`] : []),
    ];
  });
}

/** Each path in a JSON schema, with its types and its allowed values. */
function fieldsIn(path: string, given: any, definitions: any = {}): string[] {
  const schema = given.$ref ? definitions[given.$ref.split("/").at(-1)] : given;
  const children: [string, any][] = [
    ...Object.entries(schema.properties ?? {}).map(([name, child]): [string, any] => [`.${name}`, child]),
    ["[]", schema.items],
    [".*", schema.additionalProperties],
  ];
  const accepted = schema.enum?.map(JSON.stringify) ?? [schema.type ?? "any"].flat();
  return [
    ...accepted.map((each: string) => `${path} ${each}`),
    ...children.flatMap(([step, child]) => (child instanceof Object ? fieldsIn(path + step, child, definitions) : [])),
  ];
}

/** One line for each metric in a scrape, and one for each of its labels. */
export function metricNamesIn(scrape: string): string[] {
  return [...metricsIn(scrape)]
    .flatMap(([name, { type, labels = [] }]) => [`${name} ${type}`, ...labels.map((label) => `${name} label ${label}`)])
    .sort();
}

/** The lines of a fixture that today's lines lack. */
export function lostFrom(fixture: string, today: string[]): string[] {
  const released = readFileSync(`test/released/fixtures/${fixture}`, "utf8").trim().split("\n");
  return released.filter((line) => !today.includes(line));
}
