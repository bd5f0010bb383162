import { existsSync } from "node:fs";
import type { Command } from "commander";
import { readAttachments } from "./attachments.ts";
import { audit } from "./audit.ts";
import { check, guardedBy, type Checked } from "./check.ts";
import { readInputs, type Inputs } from "./files/inputs.ts";
import type { Manifests } from "./files/manifests.ts";
import { connectionOf } from "./connection.ts";
import type { Report } from "./report.ts";
import { liveCluster, noCluster } from "./review/existing-objects.ts";
import { assemble, declaredRules, type Assembly, type Operator } from "../../runtime/operator/operator.ts";
import { optionsOf } from "../flags.ts";
import { Client } from "../../runtime/client/client.ts";
import { failingSeverities, type AuditFlags, type CheckFlags, type ReportFlags } from "./flags.ts";
import type { Outcome } from "../exit-codes.ts";
import { withCluster } from "../cluster.ts";
import { asAnnotations } from "./formats/github.ts";
import { asJson } from "./formats/json.ts";
import { asSarif } from "./formats/sarif.ts";
import { asText } from "./formats/text.ts";
import { ProgressBar } from "../progress.ts";
import { painter, print } from "../terminal.ts";

export { importCrds } from "../import/import-crds.ts";

/** Throws if the manifests could not be checked. */
export async function runCheck(
  operator: Operator,
  command: Command,
  paths: readonly string[],
  flags: CheckFlags,
): Promise<Outcome> {
  requireSensible(paths, flags);
  const options = optionsOf(command, operator);
  const { kustomize, exclude, defaultNamespace } = flags;
  const as = flags.as ? { username: flags.as, groups: flags.asGroup } : undefined;
  const plain = assemble(operator, { ...options, attachments: {} });
  const attached = Object.keys(operator.attachments ?? {}).flatMap(
    (name) => (flags as unknown as Record<string, string>)[name] ?? [],
  );
  const readElsewhere = [...(flags.given ?? []), ...attached.filter((path) => existsSync(path))];
  const manifests = await read(plain, { paths, kustomize, exclude, readElsewhere });
  const attachments = await readAttachments(operator, flags, manifests.manifests);
  const assembly = attached.length > 0 ? assemble(operator, { ...options, attachments }) : plain;
  const given = flags.given && (await read(assembly, { paths: flags.given, exclude, readElsewhere: paths }));
  const common = { as, given, doubtsPolicy: flags.cluster || given !== undefined };
  const overCluster = async (client: Client, contextNamespace: string | undefined): Promise<Checked> => {
    const cluster = await connectionOf(operator, command, client, attached.length > 0 ? attachments : {});
    const live = { ...common, cluster, defaultNamespace: defaultNamespace ?? contextNamespace };
    return check(cluster.assembly, manifests, liveCluster(client), live);
  };
  const offline = noCluster(flags.complete, assembly.namespace);
  const { report } = flags.cluster
    ? await withCluster(operator, options, overCluster)
    : await check(assembly, manifests, offline, { ...common, defaultNamespace });
  return conclude({ ...report, changes: flags.diff ? report.changes : undefined }, operator, assembly, flags);
}

function requireSensible(paths: readonly string[], flags: CheckFlags): void {
  if (paths.length === 0 && !flags.kustomize) {
    throw new Error(
      `missing required argument 'paths': name files, folders, - or -k FOLDER${flags.given ? " before --given" : ""}`,
    );
  }
  if (flags.diff && flags.output !== "text" && flags.output !== "json") {
    throw new Error(`--output ${flags.output} cannot show changes: use --diff with text or json`);
  }
  if (flags.asGroup && !flags.as) throw new Error("--as-group needs --as, as in kubectl");
  if (paths.includes("-") && flags.given?.includes("-")) {
    throw new Error("the standard input can be either checked or given, and not both");
  }
}

/** Throws if the stored objects could not be checked. */
export async function runAudit(operator: Operator, command: Command, flags: AuditFlags): Promise<Outcome> {
  const options = optionsOf(command, operator);
  const assembly = assemble(operator, { ...options, attachments: {} });
  const files = flags.with && (await read(assembly, { paths: flags.with, exclude: flags.exclude }));
  const bar = new ProgressBar(process.stderr);
  const report = await withCluster(operator, options, async (client, contextNamespace) => {
    const cluster = await connectionOf(operator, command, client, {}, () => bar.clear());
    const { onlyNamespace, at, defaultNamespace = contextNamespace } = flags;
    const onProgress = bar.show.bind(bar);
    return audit(cluster.assembly, cluster, { files, defaultNamespace, onlyNamespace, at, onProgress });
  }).finally(() => bar.clear());
  return conclude(report, operator, assembly, flags);
}

function read(assembly: Assembly, inputs: Inputs): Promise<Manifests> {
  return readInputs(inputs, guardedBy(assembly), assembly.name);
}

async function conclude(
  whole: Report,
  { name, version }: Operator,
  assembly: Assembly,
  flags: ReportFlags,
): Promise<Outcome> {
  const failing = failingSeverities(flags);
  const listsAll = failing.includes("unchecked");
  // A Kustomization with nothing of ours beside it is another tool's business.
  const findings = whole.findings.filter(({ command, isAdvisory }) => listsAll || !(command && isAdvisory));
  const report = { ...whole, findings };
  const formats = {
    text: () => asText(report, painter(process.stdout), listsAll),
    json: () => asJson(report),
    sarif: () => asSarif(report, { name, version, rules: declaredRules(assembly) }),
    github: () => asAnnotations(report),
  };
  await print(formats[flags.output]());
  if (findings.some(({ severity }) => failing.includes(severity))) return "failed";
  const isInDoubt = findings.some(({ severity, isAdvisory }) => severity === "unchecked" && !isAdvisory);
  return isInDoubt && !flags.failOn ? "unchecked" : "passed";
}
