import { manifestOf, type KubeObject, type ObjectRef } from "kube-gatehouse";
import { AuthorizationPolicy, Certificate, DestinationRule, VirtualService } from "../../kinds/third-party.ts";
import { WebLogicWorkload, type IngressPath, type IngressRule, type IngressTrait } from "../../kinds/verrazzano.ts";
import { appLabel, requiredLabel } from "../../oam/labels.ts";
import { NotYet } from "../../reconcile/controller.ts";
import { fitName, shortHash } from "../../reconcile/objects.ts";
import { destinationOf, type Service } from "./destination.ts";
import { gatewayService, listedHosts, rulesOf } from "./hosts.ts";

interface Surroundings {
  defaultHost?: string;
  services: readonly Service[];
  istio: boolean;
}

export const gatewaySelector = { istio: "ingressgateway" };

export function gatewayName(trait: IngressTrait): string {
  return `${trait.metadata.namespace}-${requiredLabel(trait, appLabel)}-gw`;
}

export function issuedRefs({ metadata }: IngressTrait): Record<"certificate" | "secret", ObjectRef> {
  const { namespace } = gatewayService;
  const name = `${metadata.namespace}-${metadata.name}-cert`;
  return { certificate: { namespace, name }, secret: { namespace, name: `${name}-secret` } };
}

/** The trait's entry in its application's Gateway. */
export function gatewayServer(trait: IngressTrait, defaultHost?: string): { name: string } & Record<string, unknown> {
  const { name } = trait.metadata;
  return {
    name,
    hosts: hostsOf(rulesOf(trait), defaultHost),
    port: { name: `https-${name}`, number: 443, protocol: "HTTPS" },
    tls: { mode: "SIMPLE", credentialName: trait.spec.tls?.secretName || issuedRefs(trait).secret.name },
  };
}

/** The trait's children. A rule that is in error gives none, so that no route opens without its policy. */
export function ingressObjects(trait: IngressTrait, around: Surroundings): { children: KubeObject[]; errors: Error[] } {
  const { certificate, secret } = issuedRefs(trait);
  const spec = {
    dnsNames: hostsOf(rulesOf(trait), around.defaultHost),
    secretName: secret.name,
    issuerRef: { name: "verrazzano-cluster-issuer", kind: "ClusterIssuer" },
  };
  const children: KubeObject[] = trait.spec.tls?.secretName
    ? []
    : [manifestOf(Certificate, { metadata: { ...certificate, ownerReferences: [] }, spec })];
  if (around.services.length === 0) return { children, errors: [new NotYet("the workload has no Service yet")] };
  const errors: Error[] = [];
  for (const [index, rule] of rulesOf(trait).entries()) {
    const stem = `${trait.metadata.name}-rule-${index}`;
    try {
      children.push(...routing(trait, rule, stem, around), ...policies(trait, rule, stem, spec.dnsNames));
    } catch (cause) {
      errors.push(new Error(`spec.rules[${index}]: ${(cause as Error).message}`, { cause }));
    }
  }
  return { children, errors };
}

function hostsOf(rules: readonly IngressRule[], defaultHost = ""): string[] {
  return [...new Set(rules.map(listedHosts).flatMap((hosts) => (hosts.length > 0 ? hosts : [defaultHost])))];
}

function routing(
  trait: IngressTrait,
  rule: IngressRule,
  stem: string,
  { defaultHost, services, istio }: Surroundings,
): KubeObject[] {
  const destination = destinationOf(rule, services);
  const http = {
    match: (rule.paths?.length ? rule.paths : [{}]).map((path) => ({ uri: uriMatch(path) })),
    route: [{ destination }],
    ...(trait.spec.workloadRef.kind === WebLogicWorkload.kind && {
      headers: { request: { add: { "WL-Proxy-SSL": "true" } } },
    }),
  };
  const spec = { gateways: [gatewayName(trait)], hosts: hostsOf([rule], defaultHost), http: [http] };
  const virtualService = manifestOf(VirtualService, { metadata: { name: `${stem}-vs` }, spec });
  const cookie = rule.destination?.httpCookie;
  if (!cookie) return [virtualService];
  const trafficPolicy = {
    tls: { mode: istio ? "ISTIO_MUTUAL" : "DISABLE" },
    loadBalancer: { consistentHash: { httpCookie: { ...cookie, ttl: `${cookie.ttl ?? 0}s` } } },
  };
  return [
    virtualService,
    manifestOf(DestinationRule, { metadata: { name: `${stem}-dr` }, spec: { host: destination.host, trafficPolicy } }),
  ];
}

function uriMatch({ path: given, pathType }: IngressPath): object {
  const path = given?.trim() || "/";
  const type = pathType?.trim().toLowerCase() || (path === "/" ? "prefix" : "exact");
  return { [type === "prefix" || type === "regex" ? type : "exact"]: path };
}

function policies(
  { metadata }: IngressTrait,
  { paths = [] }: IngressRule,
  stem: string,
  hosts: string[],
): KubeObject[] {
  if (!paths.some(({ authorizationPolicy }) => authorizationPolicy)) return [];
  const labels = { "verrazzano.io/ingress-trait": fitName(`${metadata.namespace}-${metadata.name}`, 63) };
  return paths.map(({ path: given, authorizationPolicy }, index) => {
    const path = given?.trim() ?? "";
    const to = [{ operation: { hosts, paths: [path || "/"] } }];
    // An open path always gets `to`: a rule with nothing in it would admit everyone to the whole gateway.
    const rules = !authorizationPolicy
      ? [{ to }]
      : (authorizationPolicy.rules ?? []).map(({ from, when }) => {
          if (!from) throw new Error(`every authorizationPolicy rule of paths[${index}] needs "from"`);
          return { from: [{ source: from }], to: path ? to : undefined, when };
        });
    // All policies share one namespace, and neither the hyphens nor the stripped path keep names apart.
    const parts = [metadata.namespace, stem, "authz", path.toLowerCase().replace(/[^a-z0-9]/g, "")];
    const name = [...parts, shortHash(`${metadata.namespace}/${stem}/${index}`)].filter(Boolean).join("-");
    return manifestOf(AuthorizationPolicy, {
      metadata: { namespace: gatewayService.namespace, name: fitName(name, 253), labels, ownerReferences: [] },
      spec: { selector: { matchLabels: gatewaySelector }, rules },
    });
  });
}
