import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { impersonated } from "../offline/apiserver/impersonation.ts";
import { audit } from "../offline/audit.ts";
import { check, type Checked } from "../offline/check.ts";
import { unbuiltKustomization } from "../offline/files/kustomization.ts";
import { manifestsIn, type Manifests } from "../offline/files/manifests.ts";
import { readFiles } from "../offline/files/read-files.ts";
import { countOf, type Report } from "../offline/report.ts";
import { liveCluster, noCluster, type ExistingObjects } from "../offline/review/existing-objects.ts";
import { assemble, type Assembly, type Operator } from "../operator/operator.ts";
import type { StartOptions } from "../operator/options.ts";
import { nameList } from "../runtime/base/text.ts";
import { Client } from "../runtime/client/client.ts";
import { Credentials } from "../runtime/client/credentials.ts";
import { Transport } from "../runtime/client/transport.ts";
import type { AuditFlags, CheckFlags, ReportFlags } from "./flags.ts";
import { asAnnotations } from "./formats/github.ts";
import { asJson } from "./formats/json.ts";
import { asSarif } from "./formats/sarif.ts";
import { asText } from "./formats/text.ts";
import { ProgressBar } from "./progress.ts";
import { surroundings } from "./surroundings.ts";
import { painter, print } from "./terminal.ts";

const maxConnections = 8;

/** Resolves to whether the manifests pass, and throws if they could not be checked. */
export async function runCheck(
  operator: Operator,
  options: StartOptions,
  paths: readonly string[],
  flags: CheckFlags,
): Promise<boolean> {
  if (flags.diff && flags.output !== "text" && flags.output !== "json") {
    throw new Error(`--output ${flags.output} cannot show changes: use --diff with text or json`);
  }
  if (flags.asGroup && !flags.as) throw new Error("--as-group needs --as, as in kubectl");
  const user = flags.as ? impersonated(flags.as, flags.asGroup) : undefined;
  const assembly = assemble(operator, options);
  const manifests = await readManifests(paths, assembly);
  const over = (existing: ExistingObjects): Promise<Checked> => check(assembly, manifests, existing, user);
  const { report } = flags.cluster
    ? await withCluster(operator, options, (client) => over(liveCluster(client)))
    : await over(noCluster(flags.complete, assembly.namespace));
  return conclude({ ...report, changes: flags.diff ? report.changes : undefined }, operator, assembly, flags);
}

/** Resolves to whether the stored objects pass, and throws if they could not be checked. */
export async function runAudit(operator: Operator, options: StartOptions, flags: AuditFlags): Promise<boolean> {
  const assembly = assemble(operator, options);
  const files = flags.with && (await readManifests(flags.with, assembly));
  const bar = new ProgressBar(process.stderr);
  const onNotInstalled = (resource: string): void => {
    bar.clear();
    process.stderr.write(`${operator.name}: skipped ${resource}, which this cluster does not have\n`);
  };
  const report = await withCluster(operator, options, (client) =>
    audit(assembly, client, { files, onNotInstalled, onProgress: bar.show.bind(bar) }).finally(() => bar.clear()),
  );
  return conclude(report, operator, assembly, flags);
}

async function readManifests(paths: readonly string[], { name }: Assembly): Promise<Manifests> {
  const read = await manifestsIn(readFiles(paths));
  if (read.faults.length + read.manifests.length > 0) return read;
  const hint =
    unbuiltKustomization(read, name)?.fix ??
    (read.files.length > 0 ? "a manifest has an apiVersion and a kind" : "no .yaml, .yml or .json file is there");
  throw new Error(
    `found no manifest in ${nameList(paths.map((path) => (path === "-" ? "the standard input" : path)))}: ${hint}`,
  );
}

async function withCluster<T>(
  { name }: Operator,
  { kubeconfig }: StartOptions,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  // Unlike serve, these commands are typed by people, who expect the cluster that kubectl would use.
  const usual = join(homedir(), ".kube", "config");
  const credentials = await Credentials.load(kubeconfig || (existsSync(usual) ? usual : undefined), surroundings());
  const transport = new Transport(credentials, maxConnections);
  return work(new Client(transport, name)).finally(() => transport.close());
}

async function conclude(
  report: Report,
  { name, version }: Operator,
  { handlers }: Assembly,
  { output, strict }: ReportFlags,
): Promise<boolean> {
  const formats = {
    text: () => asText(report, painter(process.stdout)),
    json: () => asJson(report),
    sarif: () => asSarif(report, { name, version, rules: handlers.flatMap(({ plan }) => plan.documented) }),
    github: () => asAnnotations(report),
  };
  await print(formats[output]());
  return (strict ? report.findings.length : countOf(report, "deny")) === 0;
}
