import { messageOf } from "../../../runtime/base/text.ts";
import { ApiError } from "../../../runtime/client/api-error.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { resourceName, type Kind } from "../../../runtime/kube/kind.ts";
import { Crd } from "../../../runtime/kube/system-kinds.ts";
import type { Connection } from "../connection.ts";
import { groupOf } from "../files/guarded.ts";
import type { Manifest } from "../files/manifests.ts";
import { textAt } from "../files/source.ts";
import type { Reported } from "../report.ts";
import { isCrd, kindsIn } from "./crd-kinds.ts";
import { InvalidCrd } from "./crd-schema.ts";

export interface KnownCrds {
  /** A kind, with its schema, for each served version. */
  kinds: Kind[];
  /** The CRDs among the files that could not be used. */
  faults: Reported[];
}

/** Each kind costs two calls to the API server. */
const maxKinds = 500;
const builtinGroups = new Set([Crd, ...Object.values(kinds)].map(({ group }) => group));

/**
 * Finds the CRDs of the manifests' kinds: among the manifests, where the last copy wins as it would when applied, and
 * otherwise in the cluster. `declared` are the kinds that the operator knows. Those that it defines keep its schema.
 */
export async function knownCrds(
  manifests: readonly Manifest[],
  declared: readonly Kind[],
  cluster: Connection | undefined,
): Promise<KnownCrds> {
  const wanted = new Map<string, Pick<Kind, "apiVersion" | "kind">>();
  for (const { value } of manifests) {
    const type = { apiVersion: textAt(value, "apiVersion"), kind: textAt(value, "kind") };
    const group = groupOf(type.apiVersion);
    if (group.includes(".") && !builtinGroups.has(group)) wanted.set(idOf(group, type.kind), type);
  }
  for (const { group, kind, definition } of declared) if (definition) wanted.delete(idOf(group, kind));

  const found: KnownCrds = { kinds: [], faults: [] };
  for (const manifest of manifests.filter(({ value }) => isCrd(value)).reverse()) {
    const { value } = manifest;
    const kind = textAt(value, "spec.names.kind");
    if (!wanted.delete(idOf(textAt(value, "spec.group"), kind))) continue;
    try {
      found.kinds.push(...kindsIn(value));
    } catch (error) {
      if (!(error instanceof InvalidCrd)) throw error;
      const { field } = error;
      const message = `${error.message}, so this CRD is not applied to ${kind} objects`;
      found.faults.push({
        rule: "manifest/crd",
        severity: "unchecked",
        field,
        message,
        isAdvisory: !declared.some((known) => known.kind === kind),
        location: manifest.locate(field),
      });
    }
  }
  if (cluster) found.kinds.push(...(await installedKinds([...wanted.values()], declared, cluster)));
  return found;
}

function idOf(group: string, kind: string): string {
  return `${group} ${kind}`;
}

async function installedKinds(
  wanted: readonly Pick<Kind, "apiVersion" | "kind">[],
  declared: readonly Kind[],
  cluster: Connection,
): Promise<Kind[]> {
  if (wanted.length > maxKinds) {
    throw new Error(
      `the files hold ${wanted.length} custom kinds, and at most ${maxKinds} CRDs are read from a cluster`,
    );
  }
  const { client } = cluster;
  async function read({ apiVersion, kind }: (typeof wanted)[number]): Promise<Kind[]> {
    const known = declared.find((other) => other.kind === kind && other.group === groupOf(apiVersion));
    const served = known ?? (await client.discover(apiVersion, kind));
    const crd = served && (await client.get(Crd, { name: resourceName(served) }));
    return crd ? kindsIn({ ...crd }) : [];
  }
  const failures: string[] = [];
  // An account for CI often may not read CRDs, and one API of a cluster can be down while the others work.
  const found = await Promise.all(
    wanted.map((type) =>
      read(type).catch((error: unknown) => {
        if (!(error instanceof InvalidCrd) && !(error instanceof ApiError && [403, 503].includes(error.status)))
          throw error;
        failures.push(`${type.kind} (${messageOf(error)})`);
        return [];
      }),
    ),
  );
  const [first, ...others] = failures.sort();
  if (first)
    cluster.note(`could not use the cluster's CRD of ${first}${others.length > 0 ? ` and ${others.length} more` : ""}`);
  return found.flat();
}
