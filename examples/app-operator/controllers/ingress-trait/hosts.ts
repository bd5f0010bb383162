import { kinds, type KubeObject, type ObjectOf, type Reader } from "kube-gatehouse";
import type { IngressRule, IngressTrait } from "../../kinds/verrazzano.ts";
import { appLabel, requiredLabel } from "../../oam/labels.ts";
import { mustGet } from "../../reconcile/objects.ts";

export const platformIngress = { namespace: "verrazzano-system", name: "verrazzano-ingress" };
export const gatewayService = { namespace: "istio-system", name: "istio-ingressgateway" };
const targetAnnotation = "external-dns.alpha.kubernetes.io/target";

export function rulesOf({ spec }: IngressTrait): IngressRule[] {
  return spec.rules?.length ? spec.rules : [{}];
}

export function listedHosts({ hosts = [] }: IngressRule): string[] {
  return [...new Set(hosts.map((host) => host.trim().toLowerCase()))].filter((host) => host && !host.includes("*"));
}

export function domainOf({ metadata }: KubeObject, gateway?: ObjectOf<typeof kinds.Service>): string {
  const { [targetAnnotation]: target, "verrazzano.io/dns.wildcard.domain": wildcard } = metadata.annotations ?? {};
  if (!target) throw new Error(`Ingress ${metadata.name} needs the annotation ${targetAnnotation}`);
  if (!wildcard) return target.replace(/^verrazzano-ingress\./, "");
  const isExposed = ["LoadBalancer", "NodePort"].includes(gateway?.spec?.type ?? "");
  const address = isExposed && (gateway?.spec?.externalIPs?.[0] ?? gateway?.status?.loadBalancer?.ingress?.[0]?.ip);
  if (!address) throw new Error(`${gatewayService.name} is not a LoadBalancer or NodePort Service with an external IP`);
  return `${address}.${wildcard}`;
}

/** The host of the rules that list none, if there are such rules. */
export async function defaultHost(cluster: Reader, trait: IngressTrait): Promise<string | undefined> {
  if (rulesOf(trait).every((rule) => listedHosts(rule).length > 0)) return undefined;
  if (trait.spec.tls?.secretName) throw new Error("with spec.tls.secretName, every rule must list a host");
  const domain = domainOf(
    await mustGet(cluster, kinds.Ingress, platformIngress),
    await cluster.get(kinds.Service, gatewayService),
  );
  return `${requiredLabel(trait, appLabel)}.${trait.metadata.namespace}.${domain}`;
}
