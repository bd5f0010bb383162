import { ownValue } from "../../../runtime/base/json.ts";
import { hasReason, tolerate } from "../../../runtime/client/api-error.ts";
import type { Client } from "../../../runtime/client/client.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { apiVersionOf, resourceName, sameKind, type Kind } from "../../../runtime/kube/kind.ts";
import type { KubeObject } from "../../../runtime/kube/object.ts";
import type { OpenApiSchema } from "../../../runtime/kube/schema.ts";
import type { Scope } from "../../../runtime/kube/scope.ts";
import { matchesSelector, type LabelSelector } from "../../../runtime/kube/selector.ts";
import { Crd, type Webhook } from "../../../runtime/kube/system-kinds.ts";
import { whyNot } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { builtinSamples } from "./builtin-samples.ts";
import type { DryRun } from "./dry-run.ts";
import { customSamples, labelsMatching } from "./sample-object.ts";

/** The API server refuses to delete these before it calls any webhook. */
const undeletableNamespaces = ["default", "kube-public", "kube-system"];
/** How many namespaces are read in the search for a stored object that a namespace selector lets through. */
const maxNamespacesRead = 20;

/**
 * Dry runs that a webhook's stored rules and selectors match, with those that touch no stored object first. A text says
 * why one could not be made.
 */
export async function* attemptsFor(installation: Installation, webhook: Webhook): AsyncGenerator<DryRun | string> {
  const rules = webhook.rules ?? [];
  // A delete of a real object is alarming in an audit log, even as a dry run, so it is used only when nothing else can be.
  const onlyDeletes = !rules.some(({ operations = [] }) => /CREATE|UPDATE|\*/.test(operations.join()));
  for (const { apiGroups: [group = ""] = [], apiVersions: [version = ""] = [], resources = [], operations } of rules) {
    const has = (operation: string): boolean => operations?.some((each) => [operation, "*"].includes(each)) ?? false;
    for (const resource of resources) {
      const [plural, subresource] = resource.split("/");
      const [creates, updates] = [has("CREATE") && !subresource, has("UPDATE")];
      const deletes = onlyDeletes && has("DELETE") && !subresource;
      try {
        if (!(creates || updates || deletes) || `${group}${version}${resource}`.includes("*")) {
          throw new Error(`no safe dry run is known for ${operations?.join(" or ")} of ${resource}`);
        }
        const served = await installation.client.servedKinds(apiVersionOf(group, version));
        const kind = served.find((each) => each.plural === plural);
        if (!kind) throw new Error(`the cluster does not serve ${resource}`);
        const scope = await sampleScope(installation, kind, webhook);
        if (creates) yield* await sampleCreates(installation, kind, scope);
        const stored = await storedObject(installation.client, kind, scope, webhook.namespaceSelector ?? {});
        if (updates) yield { operation: "update", kind, object: stored, subresource };
        // A stored object has passed the schema, so a copy of it gets further where no sample can be made up.
        const whole = creates && (await installation.client.get(kind, stored.metadata));
        const { namespace, labels, annotations } = stored.metadata;
        const metadata = { name: sampleName(installation), namespace, labels, annotations };
        if (whole) yield { operation: "create", kind, object: { ...whole, metadata } };
        if (deletes) yield { operation: "delete", kind, object: stored };
      } catch (error) {
        yield whyNot(error);
      }
    }
  }
}

const sampleName = ({ assembly }: Installation): string => `${assembly.name}-doctor`;

/** A namespace that the selectors let through, and what they ask of an object's own labels. */
export async function sampleScope(
  { client, assembly }: Installation,
  kind: Kind,
  { objectSelector: labels = {}, namespaceSelector: selector = {} }: Partial<Webhook> = {},
): Promise<Scope> {
  if (sameKind(kind, kinds.Namespace)) {
    const matchExpressions = [...(labels.matchExpressions ?? []), ...(selector.matchExpressions ?? [])];
    return { labels: { matchLabels: { ...labels.matchLabels, ...selector.matchLabels }, matchExpressions } };
  }
  if (kind.scope === "Cluster") return { labels };
  for (const namespace of [assembly.namespace, "default"]) {
    if (await namespaceMatches(client, namespace, selector)) return { namespace, labels };
  }
  const [other] = await firstPage(client, kinds.Namespace, { labels: selector });
  if (!other) throw new Error("no Namespace was found that its namespaceSelector matches");
  return { namespace: other.metadata.name, labels };
}

/** Creates of minimal objects. The stored CRD comes first, because it may be another project's, or another release's. */
export async function sampleCreates(installation: Installation, kind: Kind, scope: Scope): Promise<DryRun[]> {
  const { client, assembly } = installation;
  const name = resourceName(kind);
  const crd = kind.group.includes(".") ? await client.get(Crd, { name }).catch(tolerate("Forbidden")) : undefined;
  const stored = crd?.spec.versions.find((version) => version.name === kind.version)?.schema?.openAPIV3Schema;
  const schema = stored ?? assembly.kinds.find((own) => sameKind(own, kind))?.definition.schema;
  const { namespace, labels = {} } = scope;
  const metadata = { name: sampleName(installation), namespace, labels: labelsMatching(labels) };
  const samples = schema ? customSamples(schema as OpenApiSchema) : [ownValue(builtinSamples, name)];
  return samples.map((fields) => ({ operation: "create", kind, object: { ...fields, metadata } }));
}

async function namespaceMatches(client: Client, name: string, selector: LabelSelector): Promise<boolean> {
  try {
    const metadata = (await client.get(kinds.Namespace, { name }))?.metadata;
    return metadata !== undefined && !metadata.deletionTimestamp && matchesSelector(selector, metadata.labels);
  } catch (error) {
    if (!hasReason(error, "Forbidden")) throw error;
    // Every Namespace has this label. A wrong guess about its others only leaves the webhook unchecked.
    return matchesSelector(selector, { "kubernetes.io/metadata.name": name });
  }
}

/** The metadata of one stored object that the selectors match. Only the first page of each list is read. */
async function storedObject(client: Client, kind: Kind, near: Scope, selector: LabelSelector): Promise<KubeObject> {
  const isUsable = ({ metadata }: KubeObject): boolean =>
    !sameKind(kind, kinds.Namespace) || !undeletableNamespaces.includes(metadata.name);
  for (const namespace of new Set([near.namespace, undefined])) {
    const found = (await firstPage(client, kind, { ...near, namespace })).filter(isUsable);
    const oneEach = new Map(found.map((each) => [each.metadata.namespace, each]));
    for (const [name, object] of [...oneEach].slice(0, maxNamespacesRead)) {
      if (!name || (await namespaceMatches(client, name, selector))) return object;
    }
  }
  throw new Error(`it is called for stored ${resourceName(kind)}, and none was found that its selectors match`);
}

async function firstPage(client: Client, kind: Kind, scope: Scope): Promise<KubeObject[]> {
  for await (const { items } of client.pages(kind, scope, "metadata")) {
    return items.filter(({ metadata }) => !metadata.deletionTimestamp);
  }
  return [];
}
