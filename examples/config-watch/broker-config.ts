import { parseDocument } from "yaml";
import { Field } from "./field.ts";

export interface BrokerConfig {
  ingest?: { user?: string; password?: string };
  triggers: Record<string, Trigger>;
}

export interface Trigger {
  filters?: Filter[];
  target: { url?: string };
  /** The trigger's own block or, failing that, the deprecated one under `target`. */
  deliveryOptions?: { retry?: number; backoffPolicy?: string; backoffDelay?: string; deadLetterURL?: string };
  bounds?: Partial<Record<"byId" | "byDate", { start?: string; end?: string }>>;
}

export interface Filter extends Partial<Record<"exact" | "prefix" | "suffix", Record<string, string>>> {
  all?: Filter[];
  any?: Filter[];
  not?: Filter;
}

/** Reads YAML or JSON. An error names every fault by its path, and never quotes a value, which may be a password. */
export function parseBrokerConfig(text: string): BrokerConfig {
  const problems: string[] = [];
  const root = new Field(parseYaml(text), "", problems);
  const config = { ingest: root.at("ingest").ifSet(ingest), triggers: root.at("triggers").map(trigger) ?? {} };
  if (problems.length > 0) throw new Error([...new Set(problems)].join("; "));
  return config;
}

function parseYaml(text: string): unknown {
  const document = parseDocument(text, { logLevel: "error", merge: true });
  const [error] = document.errors;
  if (error) throw new Error(`not valid YAML or JSON at line ${error.linePos?.[0].line} (${error.code})`);
  try {
    return JSON.parse(JSON.stringify(document.toJS()));
  } catch {
    throw new Error("a YAML alias is undefined, circular or used too often");
  }
}

function ingest(field: Field): BrokerConfig["ingest"] {
  const [user, password] = [field.at("user").string(), field.at("password").string()];
  if (password && !user) field.at("user").refuse("is required when there is a password");
  return { user, password };
}

function trigger(field: Field): Trigger {
  const deprecated = field.at("target").at("deliveryOptions").ifSet(deliveryOptions);
  const range = (bound: Field): object => ({ start: bound.at("start").string(), end: bound.at("end").string() });
  return {
    filters: field.at("filters").list(filter),
    target: { url: url(field.at("target").at("url")) },
    deliveryOptions: field.at("deliveryOptions").ifSet(deliveryOptions) ?? deprecated,
    bounds: field
      .at("bounds")
      .ifSet((bounds) => ({ byId: bounds.at("byId").ifSet(range), byDate: bounds.at("byDate").ifSet(range) })),
  };
}

function deliveryOptions(field: Field): Trigger["deliveryOptions"] {
  return {
    retry: field.at("retry").int32(),
    backoffPolicy: field.at("backoffPolicy").string(),
    backoffDelay: field.at("backoffDelay").string(),
    deadLetterURL: url(field.at("deadLetterURL")),
  };
}

function filter(field: Field): Filter {
  const forms = {
    all: field.at("all").list(filter),
    any: field.at("any").list(filter),
    not: field.at("not").ifSet(filter),
    exact: field.at("exact").map(attribute),
    prefix: field.at("prefix").map(attribute),
    suffix: field.at("suffix").map(attribute),
  };
  const used = Object.entries(forms).filter(([, form]) => form && Object.keys(form).length > 0);
  if (used.length > 1) field.refuse(`may have only one of ${used.map(([name]) => name).join(", ")}`);
  return forms;
}

function attribute(field: Field, name: string): string {
  if (!/^[a-z][a-z0-9]*$/.test(name)) field.refuse("must be named with a lowercase letter, then letters and digits");
  return field.string() ?? "";
}

// WHATWG's URL parser is no help here: it strips control characters and passes any percent sign.
function url(field: Field): string | undefined {
  const text = field.string();
  if (text === undefined) return undefined;
  const host = /^(?:[a-z][a-z0-9+.-]*:)?\/\/(?:[^/?#]*@)?([^/?#]*)/i.exec(text)?.[1] ?? "";
  if (/\p{Cc}/u.test(text)) field.refuse("has a control character");
  else if (/%(?![0-9a-f]{2})/i.test(text)) field.refuse("has a bad percent-escape");
  else if (text.startsWith(":")) field.refuse("has no scheme before its colon");
  else if (!/^(?:\[[^\]]+\]|[^:[\] ]*)(?::\d*)?$/.test(host)) field.refuse("has a bad host or port");
  return text;
}
