import { nameList } from "../../runtime/base/text.ts";
import { resourceName, type Kind } from "../../runtime/kube/kind.ts";
import { Crd } from "../../runtime/kube/system-kinds.ts";
import { GuardedKinds } from "../check/files/guarded.ts";
import { manifestsIn, type Manifest } from "../check/files/manifests.ts";
import { readFiles } from "../check/files/read-files.ts";
import { textAt } from "../check/files/source.ts";
import { errorAt } from "../check/report.ts";
import { isCrd, kindsIn } from "../check/crds/crd-kinds.ts";
import { InvalidCrd } from "../check/crds/crd-schema.ts";
import { identifierOf, moduleOf } from "./typescript-kind.ts";

export interface ImportOptions {
  /** The version to describe, with or without its group. By default, the stored one. */
  apiVersion?: string | undefined;
  /** Leaves out the CRDs of other kinds. */
  kind?: string | undefined;
}

/** The TypeScript module for the CRDs in a file or folder. Other manifests are passed over. Its header names `command`. */
export async function importCrds(path: string, command: string, options: ImportOptions): Promise<string> {
  const name = path === "-" ? "the standard input" : path;
  const { manifests, faults } = await manifestsIn(readFiles([path]), new GuardedKinds([Crd]));
  // A document that cannot be read may be a CRD, which would be missing from the module without a word.
  const [fault] = faults;
  if (fault) throw errorAt(fault);
  const crds = manifests.filter(({ value }) => isCrd(value));
  if (crds.length === 0) throw new Error(`found no CustomResourceDefinition in ${name}`);
  const chosen = crds.filter((crd) => !options.kind || kindNamedBy(crd).toLowerCase() === options.kind.toLowerCase());
  if (chosen.length === 0)
    throw new Error(`${name} has no CRD of ${options.kind}, only of ${nameList(crds.map(kindNamedBy), 15)}`);

  const byIdentifier = new Map<string, Kind>();
  for (const crd of chosen) {
    const kind = versionIn(crd, options.apiVersion);
    const other = byIdentifier.get(identifierOf(kind));
    if (other) {
      const problem = `an earlier CRD, ${resourceName(other)}, is also named ${identifierOf(kind)}: import them from separate files`;
      throw errorAt({ field: "", message: problem, location: crd.locate("spec.names.kind") });
    }
    byIdentifier.set(identifierOf(kind), kind);
  }
  return moduleOf([...byIdentifier.values()], command);
}

function kindNamedBy({ value }: Manifest): string {
  return textAt(value, "spec.names.kind");
}

function versionIn(crd: Manifest, wanted: string | undefined): Kind {
  try {
    const served = kindsIn(crd.value);
    const kind = served.find(({ version, apiVersion }) => !wanted || wanted === version || wanted === apiVersion);
    if (kind) return kind;
    const versions = served.map(({ version }) => version);
    throw new InvalidCrd("spec.versions", `has no served version ${wanted}, only ${nameList(versions, 15)}`);
  } catch (error) {
    if (!(error instanceof InvalidCrd)) throw error;
    throw errorAt({ field: "", message: `${error.field} ${error.message}`, location: crd.locate(error.field) });
  }
}
