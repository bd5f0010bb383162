import { printable } from "../../../runtime/base/text.ts";
import { needsConversion } from "../../../runtime/kube/crd.ts";
import { apiVersionOf, resourceName, type DefinedKind } from "../../../runtime/kube/kind.ts";
import { Crd, urlOf } from "../../../runtime/kube/system-kinds.ts";
import { couldNotCheck, fine, notChecked, problem, whyNot, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { attemptsFor, sampleCreates, sampleScope } from "../probe/attempts.ts";
import { sendDryRun, type DryRunResult } from "../probe/dry-run.ts";
import { failedCallIn, fixFor, mayBeTo, type FailedCall } from "../probe/failed-call.ts";
import { registeredWebhooks, type RegisteredWebhook } from "../registered-webhooks.ts";

const maxDryRunsPerWebhook = 6;

/** Each admission webhook answers a dry run through the API server. Only its receipt counts as an answer. */
export async function checkWebhooks(installation: Installation): Promise<Diagnosis[]> {
  const own = await installation.webhooks;
  const all = await registeredWebhooks(installation.client).catch(() => own);
  const found = (await Promise.all(own.map((webhook) => probe(installation, webhook, all)))).flat();
  // Another project's webhook may have failed several of the dry runs.
  return [...new Map(found.map((diagnosis) => [diagnosis.message, diagnosis])).values()];
}

async function probe(
  installation: Installation,
  webhook: RegisteredWebhook,
  all: RegisteredWebhook[],
): Promise<Diagnosis[]> {
  const { title, configuration, matchConditions } = webhook;
  let reason: string | undefined;
  let sent = 0;
  for await (const attempt of attemptsFor(installation, webhook)) {
    if (typeof attempt === "string") {
      reason ??= attempt;
      continue;
    }
    const { receipts, error } = await sendDryRun(installation, attempt);
    // A base URL may put a prefix in front of the route.
    const hasAnswered = (each: RegisteredWebhook): boolean =>
      each.configuration === configuration && receipts.some((path) => urlOf(each.clientConfig).pathname.endsWith(path));
    if (hasAnswered(webhook)) return [fine(`${title} answered a dry-run ${attempt.operation}`)];
    const failed = error && failedCallIn(error);
    if (failed)
      return blame(
        webhook,
        failed,
        all.filter((each) => mayBeTo(failed, each) && !hasAnswered(each)),
      );
    // A dry run that passed was sent to the webhook, unless a match condition left it out. Another would show no more.
    const isFinal = !error && !matchConditions?.length;
    if (isFinal || !reason) reason = whyNoReceipt(webhook, { receipts, error });
    if (isFinal || ++sent >= maxDryRunsPerWebhook) break;
  }
  return [notChecked(`${title}: ${reason ?? "its rules match nothing"}`)];
}

function whyNoReceipt(webhook: RegisteredWebhook, { receipts, error }: DryRunResult): string {
  // If one of our webhooks answered, or none denied the dry run, then it probably ended before this one was called.
  if (error && (receipts.length > 0 || !/admission webhook "[^"]+" denied/.test(error.message))) {
    return `no dry run brought its receipt (${printable(whyNot(error), 400)})`;
  }
  const causes = [
    webhook.matchConditions?.length ? "its matchConditions leave the dry run out" : "",
    webhook.failurePolicy === "Ignore" ? "it is down, which failurePolicy Ignore hides" : "",
    error ? "another webhook's denial came first" : "",
    "the replicas are older than this command",
  ];
  return `the dry run brought no receipt from it, as happens if ${causes.filter(Boolean).join(", or if ")}`;
}

/** Decides whether a call that failed during a webhook's dry run was the call to that webhook. */
function blame(webhook: RegisteredWebhook, { name, cause }: FailedCall, suspects: RegisteredWebhook[]): Diagnosis[] {
  const { title, configuration } = webhook;
  // Mutating webhooks are called first, and are listed first.
  const own = suspects.find((each) => each.configuration === configuration);
  const others = suspects
    .filter((each) => each.configuration !== configuration)
    .map((each) => `${each.title} in the configuration ${each.configuration}`);
  const alternative = others.length > 0 ? `, or the ${others.join(" or ")},` : "";
  if (own?.title === title) return [problem(`${title}${alternative} failed: ${cause}`, fixFor(cause))];
  const culprit = own?.title ?? others[0] ?? `webhook ${name}`;
  const ended = notChecked(`${title}: the dry run ended when the ${culprit} failed`);
  const message = `the ${culprit}, which is not ${configuration}'s, fails the same writes: ${cause}`;
  const fix = "Repair that webhook or, if it is left over, delete its configuration.";
  return own ? [ended] : [problem(message, fix), ended];
}

/** The conversion webhook answers for each kind that has several versions. */
export function checkConversion(installation: Installation): Promise<Diagnosis[]> {
  const convertible = installation.assembly.kinds.filter(needsConversion);
  return Promise.all(convertible.map((kind) => probeConversion(installation, kind).catch(couldNotCheck)));
}

async function probeConversion(installation: Installation, kind: DefinedKind): Promise<Diagnosis> {
  const { client, assembly } = installation;
  const name = resourceName(kind);
  const title = `the conversion webhook of ${name}`;
  const spec = (await client.get(Crd, { name }))?.spec;
  const version = spec?.versions.find(({ served, storage }) => served && !storage)?.name;
  if (!version) return notChecked(`${title}: the cluster serves no version that needs converting`);
  if (spec?.conversion?.strategy !== "Webhook") {
    const fix = `Upgrade the CRD to match "${assembly.name} manifests crds".`;
    return problem(`${name} has no conversion webhook, so its versions are relabelled and not converted`, fix);
  }

  // Even in a dry run, the API server converts a new object to the version that it stores.
  const spoke = { ...kind, version, apiVersion: apiVersionOf(kind.group, version) };
  let reason: string | undefined;
  for (const attempt of await sampleCreates(installation, spoke, await sampleScope(installation, kind))) {
    const { error, receipts } = await sendDryRun(installation, attempt);
    const cause = /conversion webhook for .*? failed: (.*)/s.exec(error?.message ?? "")?.[1];
    if (cause) return problem(`${title} failed: ${printable(cause, 500)}`, fixFor(cause));
    // Our admission webhooks take only the kind's own version, so a receipt from one shows a conversion too.
    if (!error || (receipts.length > 0 && version !== kind.version)) return fine(`${title} answered a dry-run create`);
    reason ??= printable(whyNot(error), 400);
  }
  return notChecked(`${title}: ${reason}`);
}
