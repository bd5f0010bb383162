import type { JsonObject } from "../../../runtime/base/json.ts";
import { hasReason, tolerate } from "../../../runtime/client/api-error.ts";
import type { Client } from "../../../runtime/client/client.ts";
import { servedKinds } from "../../../runtime/client/discovery.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { apiVersionOf, resourceName, sameKind, type Kind } from "../../../runtime/kube/kind.ts";
import type { KubeObject } from "../../../runtime/kube/object.ts";
import type { OpenApiSchema } from "../../../runtime/kube/schema.ts";
import type { Scope } from "../../../runtime/kube/scope.ts";
import { matchesSelector, type LabelSelector } from "../../../runtime/kube/selector.ts";
import { subresourceIn } from "../../../runtime/kube/subresources.ts";
import { Crd, type Webhook } from "../../../runtime/kube/system-kinds.ts";
import { whyNot } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";
import { builtinSample } from "./builtin-samples.ts";
import type { DryRun } from "./dry-run.ts";
import { customSamples, labelsMatching } from "./sample-object.ts";

/** A dry run that should reach a webhook, or the reason why one could not be made. */
export type Attempt = DryRun | string;

type Selectors = Pick<Webhook, "namespaceSelector" | "objectSelector">;
type Rule = NonNullable<Webhook["rules"]>[number];

/** The API server refuses to delete these before it calls any webhook. */
const undeletableNamespaces = ["default", "kube-public", "kube-system"];
/** How many namespaces are read in the search for a stored object that a namespace selector lets through. */
const maxNamespacesRead = 20;

/** Dry runs that a webhook's stored rules and selectors match, with those that touch no stored object first. */
export async function* attemptsFor(installation: Installation, webhook: Webhook): AsyncGenerator<Attempt> {
  const rules = webhook.rules ?? [];
  const has = ({ operations = [] }: Rule, operation: string): boolean =>
    operations.includes(operation) || operations.includes("*");
  // A delete of a real object is alarming in an audit log, even as a dry run, so it is used only when nothing else can be.
  const onlyDeletes = !rules.some((rule) => has(rule, "CREATE") || has(rule, "UPDATE"));
  for (const rule of rules) {
    for (const resource of rule.resources ?? []) {
      const [plural = "", subresource] = resource === "*/*" ? ["*"] : resource.replace(/\/\*$/, "/status").split("/");
      const [creates, updates] = [has(rule, "CREATE") && !subresource, has(rule, "UPDATE")];
      const deletes = onlyDeletes && has(rule, "DELETE") && !subresource;
      if (!creates && !updates && !deletes) {
        yield `no safe dry run is known for ${rule.operations?.join(" or ")} of ${resource}`;
        continue;
      }
      try {
        const matched = await kindsMatching(installation, rule, plural);
        if (matched.length === 0) yield `the cluster does not serve ${resource}`;
        for (const kind of matched) {
          if (creates) yield* sampleCreates(installation, kind, webhook);
          const stored = await storedObject(installation, kind, webhook);
          if (!stored) {
            yield `it is called for stored ${resourceName(kind)}, and none was found that its selectors match`;
            continue;
          }
          if (updates) yield { operation: "update", kind, object: stored, subresource };
          if (creates) yield* createOfCopy(installation, kind, stored);
          if (deletes) yield { operation: "delete", kind, object: stored };
        }
      } catch (error) {
        yield whyNot(error);
      }
    }
  }
}

/** The kinds that a rule names. For a wildcard, those of the operator's handlers. */
async function kindsMatching({ client, assembly }: Installation, rule: Rule, plural: string): Promise<Kind[]> {
  const { apiGroups = [], apiVersions = [] } = rule;
  if ([...apiGroups, ...apiVersions, plural].includes("*")) {
    const allows = (listed: string[], value: string): boolean => listed.includes("*") || listed.includes(value);
    return assembly.handlers
      .map(({ kind }) => subresourceIn(kind)?.parent ?? kind)
      .filter(
        (kind) => allows(apiGroups, kind.group) && allows(apiVersions, kind.version) && allows([plural], kind.plural),
      );
  }
  const lists = apiGroups.flatMap((group) =>
    apiVersions.map((version) => servedKinds(client, apiVersionOf(group, version))),
  );
  return (await Promise.all(lists)).flat().filter((kind) => kind.plural === plural);
}

/** Creates of minimal objects, with the labels and in a namespace that the selectors ask for. */
export async function* sampleCreates(
  installation: Installation,
  kind: Kind,
  selectors: Selectors,
): AsyncGenerator<Attempt> {
  const { namespaceSelector = {} } = selectors;
  const namespace = kind.scope === "Namespaced" ? await namespaceMatching(installation, namespaceSelector) : undefined;
  if (kind.scope === "Namespaced" && !namespace) {
    yield "no Namespace was found that its namespaceSelector matches";
    return;
  }
  const labels = labelsMatching(selectorOn(kind, selectors));
  const metadata = { name: sampleName(installation), namespace, labels };
  for (const fields of await samplesOf(installation, kind))
    yield { operation: "create", kind, object: { ...fields, metadata } };
}

const sampleName = ({ assembly }: Installation): string => `${assembly.name}-doctor`;

/** The stored CRD comes first, because it may be another project's, or another release's. */
async function samplesOf({ client, assembly }: Installation, kind: Kind): Promise<JsonObject[]> {
  const name = resourceName(kind);
  const crd = kind.group.includes(".") ? await client.get(Crd, { name }).catch(tolerate("Forbidden")) : undefined;
  const stored = crd?.spec.versions.find((version) => version.name === kind.version)?.schema?.openAPIV3Schema;
  const schema =
    (stored as OpenApiSchema | undefined) ?? assembly.kinds.find((own) => sameKind(own, kind))?.definition.schema;
  return schema ? customSamples(schema) : [builtinSample(kind)];
}

/** A stored object has passed the schema, so a copy of it gets further where no sample can be made up. */
async function* createOfCopy(installation: Installation, kind: Kind, { metadata }: KubeObject): AsyncGenerator<DryRun> {
  const whole = await installation.client.get(kind, metadata);
  const { namespace, labels, annotations } = metadata;
  const renamed = { name: sampleName(installation), namespace, labels, annotations };
  if (whole) yield { operation: "create", kind, object: { ...whole, metadata: renamed } };
}

/** What an object's own labels must match. For a Namespace, that includes the namespace selector. */
function selectorOn(kind: Kind, { objectSelector = {}, namespaceSelector = {} }: Selectors): LabelSelector {
  if (!sameKind(kind, kinds.Namespace)) return objectSelector;
  return {
    matchLabels: { ...objectSelector.matchLabels, ...namespaceSelector.matchLabels },
    matchExpressions: [...(objectSelector.matchExpressions ?? []), ...(namespaceSelector.matchExpressions ?? [])],
  };
}

async function namespaceMatching(
  { client, assembly }: Installation,
  selector: LabelSelector,
): Promise<string | undefined> {
  for (const name of [assembly.namespace, "default"]) if (await namespaceMatches(client, name, selector)) return name;
  return (await firstPage(client, kinds.Namespace, { labels: selector }))[0]?.metadata.name;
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
async function storedObject(
  installation: Installation,
  kind: Kind,
  selectors: Selectors,
): Promise<KubeObject | undefined> {
  const { client } = installation;
  const { namespaceSelector = {} } = selectors;
  const labels = selectorOn(kind, selectors);
  if (kind.scope === "Cluster") {
    const isUsable = ({ metadata }: KubeObject): boolean =>
      !sameKind(kind, kinds.Namespace) || !undeletableNamespaces.includes(metadata.name);
    return (await firstPage(client, kind, { labels })).find(isUsable);
  }
  const namespace = await namespaceMatching(installation, namespaceSelector);
  if (!namespace) return undefined;
  const [near] = await firstPage(client, kind, { namespace, labels });
  if (near) return near;
  const oneEach = new Map(
    (await firstPage(client, kind, { labels })).map((each) => [each.metadata.namespace ?? "", each]),
  );
  for (const [name, object] of [...oneEach].slice(0, maxNamespacesRead)) {
    if (await namespaceMatches(client, name, namespaceSelector)) return object;
  }
  return undefined;
}

async function firstPage(client: Client, kind: Kind, scope: Scope): Promise<KubeObject[]> {
  for await (const { items } of client.pages(kind, scope, "metadata")) {
    return items.filter(({ metadata }) => !metadata.deletionTimestamp);
  }
  return [];
}
