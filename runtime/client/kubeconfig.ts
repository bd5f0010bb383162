import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve, sep } from "node:path";
import { parse, type Tags } from "yaml";
import { isJsonObject, type JsonObject } from "../base/json.ts";
import { messageOf } from "../base/text.ts";
import type { ClusterEntry, Connection, UserEntry } from "./connection.ts";

interface KubeconfigFile {
  folder: string;
  content: JsonObject;
}

const advice = "check --kubeconfig or KUBECONFIG";
// kubectl reads YAML 1.1, and leaves a date as text.
const yamlOptions = {
  version: "1.1",
  uniqueKeys: false,
  logLevel: "error",
  customTags: (tags: Tags): Tags => tags.filter((tag) => typeof tag === "string" || !tag.tag.endsWith(":timestamp")),
} as const;

/**
 * Reads a context, by default the current one, from a list of kubeconfig files. As in kubectl, the first file to define
 * a name wins, and entries that the context does not use may be broken.
 */
export function readKubeconfig(paths: readonly string[], wanted?: string): Connection {
  // A list may name files that do not exist. If none does, reading the first one gives the error.
  const existing = paths.filter((path) => existsSync(path));
  const files = (existing.length > 0 ? existing : paths).map(readKubeconfigFile);
  const refuse = (problem: string): never => {
    throw new Error(`the kubeconfig ${paths.join(", ")} ${problem}`);
  };
  const choose = "choose one with kubectl config use-context";

  const current = files.map(({ content }) => textOf(content["current-context"])).find(Boolean);
  const name = wanted ?? current ?? refuse(`has no current context: ${choose}`);
  const context = findEntry(files, "context", name) ?? refuse(`has no context named "${name}": ${choose}`);
  const cluster: ClusterEntry = findEntry(files, "cluster", textOf(context["cluster"])) ?? {};
  const user: UserEntry = findEntry(files, "user", textOf(context["user"])) ?? {};
  const given = textOf(cluster.server) ?? refuse(`names no server for the context "${name}": ${choose}`);
  const address = given.includes("://") ? given : `http://${given}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) refuse(`has a server that is not an HTTP URL: ${given}`);
  if (user.exec && !textOf(user.exec.command)) refuse(`has an exec plugin with no command for the context "${name}"`);
  return { context: name, server: new URL(address), namespace: textOf(context["namespace"]), cluster, user };
}

function readKubeconfigFile(path: string): KubeconfigFile {
  try {
    const content: unknown = parse(readFileSync(path, "utf8"), yamlOptions) ?? {};
    if (!isJsonObject(content)) throw new Error("it is not a YAML mapping");
    return { folder: dirname(resolve(path)), content };
  } catch (cause) {
    // The lines after the first quote the file, which holds secrets.
    const [reason] = messageOf(cause).split("\n");
    throw new Error(`cannot read the kubeconfig ${path} (${reason}): ${advice}`, { cause });
  }
}

function findEntry(
  files: readonly KubeconfigFile[],
  type: "context" | "cluster" | "user",
  name: string | undefined,
): JsonObject | undefined {
  for (const { folder, content } of files) {
    const list = content[`${type}s`];
    const entry = (Array.isArray(list) ? list : []).filter(isJsonObject).find((item) => textOf(item["name"]) === name);
    if (entry) return isJsonObject(entry[type]) ? withAbsolutePaths(entry[type], folder) : {};
  }
  return undefined;
}

// A path is relative to the file that holds it. A command with no separator is not a path: it is looked for on PATH.
function withAbsolutePaths(given: JsonObject, folder: string): JsonObject {
  const entry = { ...given };
  for (const field of ["certificate-authority", "client-certificate", "client-key", "tokenFile"]) {
    const path = textOf(entry[field]);
    if (path) entry[field] = resolve(folder, path);
  }
  // kubectl ignores `token-file`. The Kubernetes JavaScript client reads it, relative to the working folder.
  const otherTokenFile = textOf(entry["token-file"]);
  if (otherTokenFile && !entry["token"]) entry["tokenFile"] ??= resolve(otherTokenFile);
  const { exec } = entry;
  const command = isJsonObject(exec) ? textOf(exec["command"]) : undefined;
  if (isJsonObject(exec) && command?.includes(sep)) entry["exec"] = { ...exec, command: resolve(folder, command) };
  return entry;
}

// YAML reads a name such as 2024 as a number.
function textOf(value: unknown): string | undefined {
  const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "boolean";
  return (isScalar && String(value)) || undefined;
}
