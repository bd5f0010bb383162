import { printable } from "../../../runtime/base/text.ts";
import { fine, notChecked, problem, whyNot, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { attemptsFor } from "../probe/attempts.ts";
import { dryRunner, type DryRun, type DryRunResult } from "../probe/dry-run.ts";
import { describeWebhook, failedCallIn, fixFor, suspectsOf, type FailedCall } from "../probe/failed-call.ts";
import { registeredWebhooks, titleOf, urlOf, type RegisteredWebhook } from "../registered-webhooks.ts";

const maxDryRunsPerWebhook = 6;

interface Probing {
  installation: Installation;
  send(dryRun: DryRun): Promise<DryRunResult>;
  /** Every webhook in the cluster or, if they cannot be listed, the operator's own. */
  all: readonly RegisteredWebhook[];
  /** Other projects' webhooks that failed one of the dry runs, by message. They fail real writes too. */
  obstacles: Map<string, Diagnosis>;
}

/** Each admission webhook answers a dry run through the API server. Only its receipt counts as an answer. */
export async function checkWebhooks(installation: Installation): Promise<Diagnosis[]> {
  const { client, assembly } = installation;
  const own = await installation.webhooks;
  const all = await registeredWebhooks(client).catch(() => own);
  const probing: Probing = { installation, send: dryRunner(client, assembly.name), all, obstacles: new Map() };
  const found = await Promise.all(own.map((webhook) => probe(probing, webhook)));
  return [...found, ...[...probing.obstacles].sort(([a], [b]) => a.localeCompare(b)).map(([, each]) => each)];
}

async function probe(probing: Probing, webhook: RegisteredWebhook): Promise<Diagnosis> {
  const title = titleOf(webhook);
  let reason: string | undefined;
  let sent = 0;
  for await (const attempt of attemptsFor(probing.installation, webhook)) {
    if (typeof attempt === "string") {
      reason ??= attempt;
      continue;
    }
    const { receipts, error } = await probing.send(attempt);
    if (hasReceipt(webhook, receipts)) return fine(`${title} answered a dry-run ${attempt.operation}`);
    const failed = error && failedCallIn(error);
    if (failed) return blame(probing, webhook, failed, receipts);
    // A dry run that passed was sent to the webhook, unless a match condition left it out. Another would show no more.
    if (!error && !webhook.matchConditions?.length)
      return notChecked(`${title}: ${whyNoReceipt(webhook, { receipts, error })}`);
    reason ??= whyNoReceipt(webhook, { receipts, error });
    if (++sent >= maxDryRunsPerWebhook) break;
  }
  return notChecked(`${title}: ${reason ?? "its rules match nothing"}`);
}

/** A base URL may put a prefix in front of the route. */
function hasReceipt({ clientConfig }: RegisteredWebhook, receipts: readonly string[]): boolean {
  return receipts.some((route) => urlOf(clientConfig).pathname.endsWith(route));
}

function whyNoReceipt(
  { failurePolicy, matchConditions }: RegisteredWebhook,
  { receipts, error }: DryRunResult,
): string {
  // If one of our webhooks answered, or none denied the dry run, then it probably ended before this one was called.
  if (error && (receipts.length > 0 || !/admission webhook "[^"]+" denied/.test(error.message))) {
    return `no dry run brought its receipt (${printable(whyNot(error), 400)})`;
  }
  const causes = [
    matchConditions?.length ? "its matchConditions leave the dry run out" : "",
    failurePolicy === "Ignore" ? "it is down, which failurePolicy Ignore hides" : "",
    error ? "another webhook's denial came first" : "",
    "the replicas are older than this command",
  ];
  return `the dry run brought no receipt from it, as happens if ${causes.filter(Boolean).join(", or if ")}`;
}

/** Decides whether a call that failed during a webhook's dry run was the call to that webhook. */
function blame(probing: Probing, webhook: RegisteredWebhook, failed: FailedCall, receipts: string[]): Diagnosis {
  const title = titleOf(webhook);
  const isOwn = ({ configuration }: RegisteredWebhook): boolean => configuration === webhook.configuration;
  const suspects = suspectsOf(failed, probing.all, (each) => isOwn(each) && hasReceipt(each, receipts));
  const [first] = suspects.filter(isOwn);
  const others = suspects.filter((each) => !isOwn(each));
  // Mutating webhooks are called first, and are listed first.
  if (first && titleOf(first) === title) {
    const alternative = others.length > 0 ? `, or the ${others.map(describeWebhook).join(" or ")},` : "";
    return problem(`${title}${alternative} failed: ${failed.cause}`, fixFor(failed.cause));
  }
  if (first) return notChecked(`${title}: the dry run ended when the ${titleOf(first)} failed`);
  const [other] = others;
  const culprit = other ? describeWebhook(other) : `webhook ${failed.name}`;
  const key = other?.configuration ?? failed.name;
  const message = `the ${culprit}, which is not ${webhook.configuration}'s, fails the same writes: ${failed.cause}`;
  // Each configuration gets one line. Keeping the message that sorts first makes the report the same each time.
  const known = probing.obstacles.get(key);
  if (!known || message < known.message) {
    probing.obstacles.set(
      key,
      problem(message, "Repair that webhook or, if it is left over, delete its configuration."),
    );
  }
  return notChecked(`${title}: the dry run ended when the ${culprit} failed`);
}
