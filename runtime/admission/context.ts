import { messageOf } from "../base/text.ts";
import type { Kind } from "../kube/kind.ts";
import type { Reader } from "../kube/reader.ts";
import { notChecked, type Finding } from "./finding.ts";
import type { Authorizer } from "./requester.ts";
import type { AdmissionRequest, RuleInfo, RuleSet, UniqueKey } from "./rule.ts";
import type { Ticket } from "./turns.ts";

/** How the live settings treat a rule. `deny` leaves it as declared, and `strict` makes its warnings deny. */
export type Mode = "deny" | "warn" | "off" | "strict";

/** A reader for one run of one rule. */
export interface RuleReader extends Reader {
  /** Whether any answer so far came from a cache, which may be behind. */
  readonly usedCache?: boolean;
  /** Whose work the rule is doing, for `giveWay`. */
  readonly ticket?: Ticket;
}

/** Why a rule reads. A `warning` is not worth a search of pending writes, and a `confirmation` must not trust a cache. */
export type Purpose = "verdict" | "warning" | "confirmation";

/** A rule that threw, or did not finish in time. The message names the rule, and `cause` is what it threw. */
export class RuleError extends Error {
  override readonly name = "RuleError";
  readonly rule: string;

  constructor({ id }: RuleInfo, cause: unknown) {
    super(`rule ${id} failed: ${messageOf(cause)}`, { cause });
    this.rule = id;
  }
}

/** What the pipeline needs around it. The webhook, `check`, `audit` and the test kit each supply their own. */
export interface ReviewContext {
  reader(purpose: Purpose): RuleReader;
  /** By default every rule has its declared severity. */
  modeOf?(rule: RuleInfo): Mode;
  /** Answers `requesterCan`. */
  authorize: Authorizer;
  /** The time that waivers are judged at. By default, the present. */
  now?: Date | undefined;
  /** Hears when each waiver that was applied will end, if the handler says. */
  onWaivedUntil?(until: Date): void;
  /** Whose review it is, and its deadline. Without one, rules may take as long as they need. */
  ticket?: Ticket;
  /**
   * Claims the `enforced` keys that a write newly takes, and frees the `declared` ones that it gives up. It gives the
   * denials of a write that cannot have its keys. Only the webhook meets concurrent writes.
   */
  claim?(
    kind: Kind,
    keys: { declared: readonly UniqueKey[]; enforced: readonly UniqueKey[] },
    request: AdmissionRequest,
  ): Promise<Finding[]>;
  /** Turns a rule's failure into a finding. If it gives none, and the verdict depends on the rule, the review throws. */
  reportFailure?(error: RuleError, severity: "deny" | "warn", reader: Reader): Finding | undefined;
}

/** A `reportFailure` under which a rule that throws costs a warning, and never the verdict. */
export function warnOfFailure({ rule, cause }: RuleError): Finding {
  return notChecked({ id: rule }, "warn", cause);
}

/** What the rule's faults become under the live settings. */
export function modeOf(rule: RuleInfo & Pick<RuleSet, "includes">, context: ReviewContext): Exclude<Mode, "strict"> {
  const modes = rule.includes?.map((included) => modeOf(included, context));
  if (modes) return (["deny", "warn"] as const).find((mode) => modes.includes(mode)) ?? "off";
  const mode = context.modeOf?.(rule) ?? "deny";
  if (mode === "strict") return "deny";
  return mode === "deny" || rule.alwaysEnforced ? (rule.severity ?? "deny") : mode;
}

export function isStrict(rule: RuleInfo, context: ReviewContext): boolean {
  return context.modeOf?.(rule) === "strict";
}
