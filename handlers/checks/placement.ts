import type { GeneratedConfiguration } from "../../apis/generated-configuration.ts";
import { limits, sizeExcess } from "../../apis/limits.ts";
import { Policy } from "../../apis/policy.ts";
import { Provider } from "../../apis/provider.ts";
import type { Fault, Reader } from "../../index.ts";
import { Policies } from "../matching/policies.ts";
import { namespaceLabels, selectorFaults, unmatchedSelector } from "../matching/selector.ts";

/** What selectors see of a Configuration, whether it exists or would be made from a CloudResource. */
type Placement = GeneratedConfiguration["metadata"];

/** What is wrong with each cached Provider's selector, so that a long one is parsed once and not at every review. */
const unusable = new WeakMap<Provider, Fault | undefined>();

/** Why the Provider may not be used from here. One that does not exist yet passes. */
export async function providerRefusal(
  name: string,
  { namespace, labels }: Placement,
  cluster: Reader,
): Promise<Fault | undefined> {
  const provider = await cluster.get(Provider, { name });
  const selector = provider?.spec?.selector;
  if (!selector) return undefined;
  const [field, path] = ["spec.providerRef", "spec.selector"];
  if (!unusable.has(provider))
    unusable.set(provider, sizeExcess(path, limits.spec, selector) ?? selectorFaults(selector, path)[0]);
  const fault = unusable.get(provider);
  if (fault) return { field, message: `Provider ${name} cannot be used: in its ${fault.field}, ${fault.message}` };
  const ofNamespace = selector.namespace && (await namespaceLabels(namespace, cluster));
  const unmatched = unmatchedSelector(selector, ofNamespace, labels);
  if (!unmatched) return undefined;
  const whose = unmatched === "namespace" ? `the labels of Namespace ${namespace}` : "the Configuration's labels";
  const message = `Provider ${name} selects ${JSON.stringify(selector[unmatched])}, which ${whose} do not match`;
  return { field, message };
}

/** Why the module may not be used from here. */
export async function moduleRefusal(
  module: string,
  { namespace, labels }: Placement,
  cluster: Reader,
): Promise<Fault | undefined> {
  const policies = Policies.of(await cluster.list(Policy));
  const ofNamespace = policies.readsNamespaces ? await namespaceLabels(namespace, cluster) : undefined;
  if (policies.allow(module, ofNamespace, labels)) return undefined;
  // The module itself is left out, since a URL can hold a token.
  return { field: "spec.module", message: `the module is not allowed by ${policies.summary(ofNamespace, labels)}` };
}

/** The stored Policies whose effect on any Configuration cannot be known. */
export async function policyRefusals(cluster: Reader): Promise<Fault[]> {
  return Policies.of(await cluster.list(Policy)).unparsable.map(({ policy, fault }) => ({
    field: "spec.module",
    message: `Policy ${policy} cannot be applied: in its ${fault.field}, ${fault.message}`,
  }));
}
