import { printable } from "../../../runtime/base/text.ts";
import { apiVersionOf, resourceName, type DefinedKind } from "../../../runtime/kube/kind.ts";
import { needsConversion } from "../../../runtime/kube/crd.ts";
import { Crd } from "../../../runtime/kube/system-kinds.ts";
import { couldNotCheck, fine, notChecked, problem, whyNot, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { sampleCreates } from "../probe/attempts.ts";
import { dryRunner } from "../probe/dry-run.ts";
import { fixFor } from "../probe/failed-call.ts";

/** The conversion webhook answers for each kind that has several versions. */
export function checkConversion(installation: Installation): Promise<Diagnosis[]> {
  const convertible = installation.assembly.kinds.filter(needsConversion);
  return Promise.all(convertible.map((kind) => probe(installation, kind).catch(couldNotCheck)));
}

async function probe(installation: Installation, kind: DefinedKind): Promise<Diagnosis> {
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
  const send = dryRunner(client, assembly.name);
  const spoke = { ...kind, version, apiVersion: apiVersionOf(kind.group, version) };
  let reason: string | undefined;
  for await (const attempt of sampleCreates(installation, spoke, {})) {
    if (typeof attempt === "string") return notChecked(`${title}: ${attempt}`);
    const { error, receipts } = await send(attempt);
    const cause = /conversion webhook for .*? failed: (.*)/s.exec(error?.message ?? "")?.[1];
    if (cause) return problem(`${title} failed: ${printable(cause, 500)}`, fixFor(cause));
    // Our admission webhooks take only the kind's own version, so a receipt from one shows a conversion too.
    if (!error || (receipts.length > 0 && version !== kind.version)) return fine(`${title} answered a dry-run create`);
    reason ??= printable(whyNot(error), 400);
  }
  return notChecked(`${title}: ${reason}`);
}
