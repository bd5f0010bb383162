import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { Configuration } from "../../apis/configuration.ts";
import { giveWay, kinds, type Reader } from "../../index.ts";
import { readCosts, readPlan, UnreadablePlan, type Plan } from "./plan.ts";

/** A plan, with what Terranetes keeps beside it. */
export interface PlannedRun {
  plan: Plan;
  monthlyCost: number | undefined;
  /** The files that a Job can mount, in base64. A plan that was given as a file has none. */
  files?: Readonly<Record<string, string>>;
}

/** With a trim of its own it is in no cache, whatever else the operator reads. */
export const UncachedSecret: typeof kinds.Secret = { ...kinds.Secret, trim: (secret) => secret };

const mebibyte = 2 ** 20;
export const maxPlanMebibytes = 32;
/** A rule that never returns holds up the plans behind it for this long. */
const longestTurnMs = 30_000;
const lines = new Map<string, Promise<unknown>>();

/** Runs `work` after the earlier work in the same line. */
function inLine<T>(line: string, work: () => Promise<T>): Promise<T> {
  const done = (lines.get(line) ?? Promise.resolve()).then(work);
  const over = Promise.race([done.catch(() => {}), sleep(longestTurnMs, undefined, { ref: false })]);
  lines.set(line, over);
  void over.then(() => lines.get(line) === over && lines.delete(line));
  return done;
}

/**
 * Reads a Configuration's plan from Terranetes's namespace, and lends it to `use`. Gives nothing if there is none, and
 * throws `UnreadablePlan`. Memory holds one plan for each tenant's namespace at a time, and one large plan in all.
 */
export function withStoredPlan<T>(
  { metadata }: Configuration,
  namespace: string,
  cluster: Reader,
  use: (run: PlannedRun) => Promise<T>,
): Promise<T | undefined> {
  const dataOf = async (prefix: string): Promise<Record<string, string> | undefined> =>
    (await cluster.get(UncachedSecret, { namespace, name: `${prefix}-${metadata.uid}` }))?.data;
  return inLine(`in ${metadata.namespace}`, async () => {
    const [stored, costs, files = {}] = await Promise.all(["tfplan-json", "costs", "config"].map(dataOf));
    if (!stored) return undefined;
    const packed = Buffer.from(stored["plan.json"] ?? "", "base64");
    const lend = async (bytes: Buffer): Promise<T> => {
      const plan = await readPlan(bytes, cluster);
      const { monthly, time = NaN } = await readCosts(Buffer.from(costs?.["costs.json"] ?? "", "base64"), cluster);
      // An earlier plan's report stays until the next is written.
      return use({ plan, monthlyCost: time >= Date.parse(plan.timestamp) ? monthly : undefined, files });
    };
    const small = await unpacked(packed, mebibyte / 2);
    if (small) return lend(small);
    return inLine("large plans", async () => {
      await giveWay(cluster);
      const large = await unpacked(packed, maxPlanMebibytes * mebibyte);
      if (!large) throw new UnreadablePlan(`unpacks to over ${maxPlanMebibytes} MiB, which is the limit`);
      return lend(large);
    });
  });
}

/** Gives nothing, and stops unpacking, past `maxOutputLength`. */
async function unpacked(packed: Buffer, maxOutputLength: number): Promise<Buffer | undefined> {
  try {
    return await promisify(gunzip)(packed, { maxOutputLength, chunkSize: 256 * 1024 });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw new UnreadablePlan("is not a whole gzip file under plan.json");
  }
}
