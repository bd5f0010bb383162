import type { kinds, KubeObject, LabelSelector, ObjectOf, ObjectRef } from "kube-gatehouse";

export type Node = ObjectOf<typeof kinds.Node>;

/** A Service is reconciled if any one of these matches. */
export const selectors: LabelSelector[] = ["", "--zone--0", "--zone--1", "--zone--2"].map((zone) => ({
  matchLabels: { app: "istio-ingressgateway", istio: `ingressgateway${zone}` },
}));

/** A gateway's fixed node port, and the zone whose address it gets. One with no zone gets the host's. */
export interface Gateway {
  nodePort: number;
  zone?: 0 | 1 | 2;
}

const byNamespace = new Map<string | undefined, Gateway>([
  ["istio-ingress", { nodePort: 30443 }],
  ["virtual-garden-istio-ingress", { nodePort: 31443 }],
  ["istio-ingress--0", { nodePort: 30444, zone: 0 }],
  ["istio-ingress--1", { nodePort: 30445, zone: 1 }],
  ["istio-ingress--2", { nodePort: 30446, zone: 2 }],
]);

export const reservedPorts = [...byNamespace.values()].map(({ nodePort }) => nodePort);

export function gatewayAt({ namespace, name }: ObjectRef): Gateway | undefined {
  return name === "istio-ingressgateway" ? byNamespace.get(namespace) : undefined;
}

/** A node without the label is in the zone "". */
export function isMultiZone(nodes: readonly KubeObject[]): boolean {
  return new Set(nodes.map(({ metadata }) => metadata.labels?.["topology.kubernetes.io/zone"] ?? "")).size > 1;
}

export function internalIps(node: Node | undefined): string[] {
  return (node?.status?.addresses ?? []).filter(({ type }) => type === "InternalIP").map(({ address }) => address);
}

/** The mapped address comes last, because Gardener publishes the last entry in DNS. */
export function ingressOf(nodes: readonly Node[], mappedIp: string | undefined): { ip: string }[] {
  return [...nodes.flatMap(internalIps), mappedIp].flatMap((ip) => (ip ? [{ ip }] : []));
}
