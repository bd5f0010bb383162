import { dirname, isAbsolute, join } from "node:path";
import { remembered } from "../../runtime/base/remembered.ts";
import { isDenial } from "../../runtime/admission/finding.ts";
import type { RuleSet } from "../../runtime/admission/rule.ts";
import { isJsonObject, stringifyJson } from "../../runtime/base/json.ts";
import { mergePatch } from "../../runtime/base/merge-patch.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { sameKind, type Kind } from "../../runtime/kube/kind.ts";
import { lastApplied, type KubeObject } from "../../runtime/kube/object.ts";
import { assemble, declaredRules, type Assembly, type Operator } from "../../runtime/operator/operator.ts";
import type { StartOptions } from "../../runtime/operator/options.ts";
import { readAttachments } from "../check/attachments.ts";
import { check, guardedBy } from "../check/check.ts";
import { isCrd } from "../check/crds/crd-kinds.ts";
import { readInputs } from "../check/files/inputs.ts";
import type { Manifest, Manifests } from "../check/files/manifests.ts";
import { timeAdvice, timeOf } from "../check/flags.ts";
import { errorAt, type Report, type Reported } from "../check/report.ts";
import { noCluster } from "../check/review/existing-objects.ts";
import { testIn, type Case } from "./test-file.ts";

/** What came of one Test. */
export interface Suite {
  name: string;
  /** The ids of the rules that its given objects declare, as Guardrails do. */
  givenRules: string[];
  cases: (Case & { findings: Reported[]; place: string })[];
}

const nothing: Manifests = { files: [], manifests: [], faults: [] };
const isMalformed = (finding: Reported): boolean => isDenial(finding) && finding.rule.startsWith("schema/");

/** Checks each case of a Test over its given objects. Throws if a file is wrong. */
export async function runSuite(
  operator: Operator,
  options: StartOptions,
  file: Manifest,
  exclude?: string[],
): Promise<Suite> {
  const assembly = assemble(operator, { ...options, attachments: {} });
  const attachable = Object.keys(operator.attachments ?? {});
  const { metadata, spec } = testIn(file, attachable);
  const refuse = (field: string, message: string): never => {
    throw errorAt({ field, message, location: file.locate(field) });
  };
  const pathOf = (path: string): string =>
    isAbsolute(path) ? path : join(dirname(file.file), path).replace(/^-$/, "./-");
  const guarded = guardedBy(assembly);
  async function read(field: string, paths: string[], exclude?: string[]): Promise<Manifests> {
    const reading = readInputs({ paths: paths.map(pathOf), exclude }, guarded, assembly.name);
    const found = await reading.catch((error: unknown) => refuse(field, messageOf(error)));
    for (const fault of found.faults) if (!fault.isAdvisory) throw errorAt(fault);
    return found;
  }
  const files = new Map<string, Promise<Manifests>>();
  async function manifestAt(field: string, written: unknown): Promise<Manifest> {
    const locate: Manifest["locate"] = (inner) => file.locate(inner ? `${field}.${inner}` : field);
    if (isJsonObject(written)) return { ...file, value: written, isForeign: false, locate };
    if (typeof written !== "string") return refuse(field, "must be a path or an object");
    const [only, ...more] = (await remembered(files, written, () => read(field, [written]))).manifests;
    return only && more.length === 0 ? only : refuse(field, `${written} must hold exactly one object`);
  }

  const given = await read("spec.given", spec.given ?? [], exclude);
  const empty = noCluster(true, assembly.namespace);
  const { existing } = (await check(assembly, nothing, empty, { given })).overlay;
  const givenRules = await rulesAmong(assembly, given);
  const known = new Set([...givenRules, ...declaredRules(assembly).map(({ id }) => id)]);
  const crds = given.manifests.filter(({ value }) => isCrd(value));

  async function runCase(one: Case, at: string): Promise<Reported[]> {
    for (const [list, ids = []] of Object.entries(one.expect)) {
      const unknown = ids.find((id) => !known.has(id) && !/^(?:schema|manifest)\//.test(id));
      if (unknown) refuse(`${at}.expect.${list}[${ids.indexOf(unknown)}]`, `there is no rule ${unknown}`);
    }
    const now = one.at === undefined ? undefined : (timeOf(one.at) ?? refuse(`${at}.at`, timeAdvice));
    const as = { username: one.user?.name ?? "test", groups: one.user?.groups };
    const object = await manifestAt(`${at}.object`, one.object);
    const attached = Object.entries(one).flatMap(([name, source]: [string, unknown]) =>
      attachable.includes(name) ? [[name, typeof source === "string" ? pathOf(source) : source]] : [],
    );
    const judging = await readAttachments(operator, Object.fromEntries(attached) as object, [object])
      .then((attachments) => (attached.length > 0 ? assemble(operator, { ...options, attachments }) : assembly))
      .catch((error: unknown) => refuse(at, messageOf(error)));
    const apply = async (manifest: Manifest, field: string, old?: KubeObject): Promise<Required<Report>> => {
      // The old object was stored earlier, by nobody in particular.
      const [judge, requester] = field.endsWith(".oldObject") ? [assembly, {}] : [judging, { as }];
      const updated: typeof existing.updated = async (kind) => (old && sameKind(kind, old) ? old : undefined);
      const written = { ...nothing, manifests: [...crds, manifest] };
      const { report } = await check(judge, written, { ...existing, now, updated }, requester);
      return report.checked > 0 ? report : refuse(field, `is of no kind that ${assembly.name} checks`);
    };
    let stored: KubeObject | undefined;
    if (one.oldObject !== undefined) {
      const old = await manifestAt(`${at}.oldObject`, one.oldObject);
      if (old.value["kind"] !== object.value["kind"]) refuse(`${at}.oldObject`, "is of another kind than the object");
      const { findings, changes } = await apply(old, `${at}.oldObject`);
      for (const fault of findings.filter(isMalformed)) throw errorAt(fault);
      // It is stored as kubectl apply and the mutations would have left it, under the object's name.
      const { name, namespace = "default" } = (object.value["metadata"] ?? {}) as KubeObject["metadata"];
      const annotations = { [lastApplied]: stringifyJson(old.value) };
      stored = mergePatch(changes[0]?.after ?? old.value, { metadata: { name, namespace, annotations } }) as KubeObject;
    }
    return (await apply(object, `${at}.object`, stored)).findings;
  }

  const cases: Suite["cases"] = [];
  for (const [index, one] of spec.cases.entries()) {
    const at = `spec.cases[${index}]`;
    cases.push({ ...one, findings: await runCase(one, at), place: `${file.file}:${file.locate(at).line}` });
  }
  return { name: metadata.name, givenRules, cases };
}

/** Throws if a cluster would refuse an object that declares rules: a rule that does not compile refuses every case. */
async function rulesAmong(assembly: Assembly, given: Manifests): Promise<string[]> {
  const sources = declaredRules(assembly).flatMap((rule) => (rule as RuleSet).source ?? []);
  const { report, overlay } = await check(assembly, given, noCluster(true, assembly.namespace));
  const isOfSource = ({ subject }: Reported): boolean => sources.some(({ kind }) => kind.kind === subject?.kind);
  for (const fault of report.findings.filter(isDenial)) {
    if (isMalformed(fault) || (isOfSource(fault) && fault.rule !== "manifest/duplicate")) throw errorAt(fault);
  }
  const storedOf = (kind: Kind): readonly KubeObject[] => overlay.layer(kind).files.list();
  return sources.flatMap((source) => storedOf(source.kind).flatMap((object) => source.idsOf(object)));
}
