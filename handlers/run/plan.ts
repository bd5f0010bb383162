import type { InputType } from "../../apis/input-type.ts";
import { planIdOf } from "../../apis/run.ts";
import { isMap, variable, type Variables } from "../../apis/variables.ts";
import { parseJson, Unknown, type Reader } from "../../index.ts";
import { partsOf, type JsonPart } from "./json-parts.ts";

/** What a plan does to one resource. */
export interface Change {
  address: string;
  type: string;
  name: string;
  action: "create" | "update" | "replace" | "delete" | "forget";
  /** The resource's attributes, or `null` where it does not exist. One that is `null` is left out. */
  before: Variables | null;
  after: Variables | null;
}

/** One of the root module's variables: its value as it was given, and its declaration. */
export interface PlannedVariable {
  value: unknown;
  default?: unknown;
  type?: InputType;
  sensitive?: boolean;
}

/** What rules need of the output of `terraform show -json`. It holds sensitive values in clear. */
export interface Plan {
  /** Empty for a Terraform before 1.5. */
  timestamp: string;
  id: string;
  changes: Change[];
  /** For each change, the shape of its values with `true` where they are sensitive. */
  sensitive: Map<Change, Record<"before" | "after", unknown>>;
  variables: Map<string, PlannedVariable>;
}

/** Its message completes "the plan …", and quotes nothing of it. */
export class UnreadablePlan extends Error {
  override readonly name = "UnreadablePlan";
}

/** Parsing one part holds the event loop, and what is kept of all of them takes the heap. */
const maxValues = { part: 200_000, kept: 1_500_000 };
const maxDepth = 100;
const showIt = 'give the output of "terraform show -json PLANFILE"';

const actions = new Map<string, Change["action"] | "none">([
  ...(["create", "update", "delete", "forget"] as const).map((action) => [action, action] as const),
  ["create,delete", "replace"],
  ["create,forget", "replace"],
  ["no-op", "none"],
  ["read", "none"],
]);

export async function readPlan(bytes: Buffer, cluster?: Reader): Promise<Plan> {
  const start = bytes.toString("latin1", 0, 100);
  if (start.startsWith("PK\x03\x04")) throw new UnreadablePlan(`is a binary plan: ${showIt}`);
  if (start.includes('"@level"')) throw new UnreadablePlan(`is the log of "plan -json": ${showIt}`);
  try {
    return await planIn(await membersOf(bytes, cluster), cluster);
  } catch (error) {
    // V8's own message would quote the text.
    if (error instanceof SyntaxError) throw new UnreadablePlan(`is cut short, or is not JSON: ${showIt}`);
    throw error instanceof RangeError ? new UnreadablePlan(`is nested more than ${maxDepth} levels deep`) : error;
  }
}

/** Only the members that are asked for are kept, since there may be millions. */
const memberNames = new Set(
  `format_version errored timestamp planned_values resource_changes variables configuration root_module
   values lineage totalMonthlyCost timeGenerated`.split(/\s+/),
);

async function membersOf(bytes: Buffer | undefined, cluster?: Reader): Promise<Map<string, JsonPart>> {
  const members = new Map<string, JsonPart>();
  if (bytes)
    for await (const part of partsOf(bytes, cluster))
      if (memberNames.has(part.key) && part.bytes.toString("latin1", 0, 100).trim() !== "null")
        members.set(part.key, part);
  return members;
}

function parsed(part: JsonPart | undefined): unknown {
  if (part && part.values > maxValues.part) {
    throw new UnreadablePlan(`has over ${maxValues.part} values in one resource, or in its variables`);
  }
  return part && parseJson(part.bytes.toString(), maxDepth);
}

async function planIn(members: Map<string, JsonPart>, cluster?: Reader): Promise<Plan> {
  const version = parsed(members.get("format_version"));
  const isState = members.has("values") || members.has("lineage") || (version !== undefined && members.size === 1);
  if (isState) throw new UnreadablePlan(`is a state file: ${showIt}`);
  if (typeof version !== "string") throw new UnreadablePlan(`is not Terraform's: ${showIt}`);
  if (!/^[01]\./.test(version)) throw new UnreadablePlan("has a format newer than 1.x, which this release cannot read");
  if (parsed(members.get("errored")) === true) throw new UnreadablePlan("errored, so it is incomplete: plan again");
  const time = parsed(members.get("timestamp"));
  const timestamp = typeof time === "string" ? time.slice(0, 63) : "";
  const variables = await variablesIn(members, cluster);
  const plan: Plan = { timestamp, id: planIdOf(timestamp), changes: [], sensitive: new Map(), variables };
  const listed = members.get("resource_changes");
  let values = 0;
  for await (const part of listed ? partsOf(listed.bytes, cluster) : []) {
    if (addChange(plan, parsed(part))) values += part.values;
    if (values > maxValues.kept) throw new UnreadablePlan(`has over ${maxValues.kept} values in its changes`);
  }
  return plan;
}

async function variablesIn(members: Map<string, JsonPart>, cluster?: Reader): Promise<Plan["variables"]> {
  const configuration = await membersOf(members.get("configuration")?.bytes, cluster);
  const module = await membersOf(configuration.get("root_module")?.bytes, cluster);
  const [given, declared] = [members, module].map((inside) => mapIn(parsed(inside.get("variables"))));
  const entry = (name: string): [string, PlannedVariable] => [
    name,
    { ...mapIn(variable(declared ?? {}, name)), value: mapIn(variable(given ?? {}, name))["value"] ?? null },
  ];
  return new Map(Object.keys({ ...declared, ...given }).map(entry));
}

function mapIn(value: unknown): Variables {
  return isMap(value) ? value : {};
}

function addChange(plan: Plan, entry: unknown): boolean {
  const { address, mode, type, name, change: details } = mapIn(entry);
  const { actions: steps, before, after, after_unknown, before_sensitive, after_sensitive } = mapIn(details);
  const action = Array.isArray(steps) ? actions.get(steps.map(String).sort().join()) : undefined;
  if (mode === "data" || action === "none") return false;
  if (!action || typeof address !== "string" || typeof type !== "string") {
    throw new UnreadablePlan("has a change with no address or type, or with actions that this release does not know");
  }
  const values = { before: asRulesSee(before, false), after: asRulesSee(after, after_unknown) };
  const change = { address, type, name: typeof name === "string" ? name : "", action, ...values } as Change;
  plan.changes.push(change);
  plan.sensitive.set(change, { before: before_sensitive, after: after_sensitive });
  return true;
}

/** Puts an `Unknown` wherever `unknown` has `true`, and leaves the nulls out of maps. */
function asRulesSee(value: unknown = null, unknown: unknown, name = "it"): unknown {
  if (unknown === true) return new Unknown(`${name} is known only after apply`);
  const shape = value ?? (hasTrue(unknown) ? unknown : null);
  if (Array.isArray(shape)) {
    const [items = [], marks = []] = [value, unknown].map((list) => (Array.isArray(list) ? (list as unknown[]) : []));
    return shape.map((_, at) => asRulesSee(items[at], marks[at], name));
  }
  if (!isMap(shape)) return value;
  const [items, marks] = [mapIn(value), mapIn(unknown)];
  const entries: [string, unknown][] = [];
  for (const key of [...Object.keys(items), ...Object.keys(marks).filter((key) => !Object.hasOwn(items, key))]) {
    const item = asRulesSee(variable(items, key), variable(marks, key), key);
    if (item !== null) entries.push([key, item]);
  }
  return Object.fromEntries(entries);
}

function hasTrue(marks: unknown): boolean {
  return marks === true || (marks instanceof Object && Object.values(marks).some(hasTrue));
}

/** What an Infracost report says. The cost is absent if it gives none, or is no such report. */
export async function readCosts(bytes: Buffer, cluster?: Reader): Promise<{ monthly?: number; time?: number }> {
  try {
    const members = await membersOf(bytes, cluster);
    const [cost, time] = ["totalMonthlyCost", "timeGenerated"].map((name) => String(parsed(members.get(name))));
    const monthly = Number.parseFloat(cost ?? "");
    return Number.isFinite(monthly) ? { monthly, time: Date.parse(time ?? "") } : {};
  } catch (error) {
    if (error instanceof SyntaxError) return {};
    throw error;
  }
}
