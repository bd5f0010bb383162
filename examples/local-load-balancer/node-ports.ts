import { randomInt } from "node:crypto";
import { ApiError, kinds, type Cluster, type ObjectOf, type PassContext } from "kube-gatehouse";
import { reservedPorts } from "./gateways.ts";

export type Service = ObjectOf<typeof kinds.Service>;
type Spec = NonNullable<Service["spec"]>;

/** Gives node ports that are neither reserved nor held by these Services, a new one at each call. */
export function freePorts(services: readonly Service[]): () => number {
  const taken = new Set([...reservedPorts, ...services.flatMap(heldPorts)]);
  const free = Array.from({ length: 2767 }, (_, at) => 30000 + at).filter((port) => !taken.has(port));
  return () => {
    if (free.length === 0) throw new Error("every node port from 30000 to 32766 is taken");
    return free.splice(randomInt(free.length), 1)[0] as number;
  };
}

function heldPorts({ spec }: Service): (number | undefined)[] {
  return [spec?.healthCheckNodePort, ...(spec?.ports ?? []).map(({ nodePort }) => nodePort)];
}

/** The change that gives the `tcp` port its node port and, with `local`, the Service its traffic policy. */
export function specPatch(spec: Spec, nodePort: number, local: boolean, freePort: () => number): Spec | undefined {
  const tcp = spec.ports?.find(({ name }) => name === "tcp");
  const turnsLocal = local && spec.externalTrafficPolicy !== "Local";
  if (!tcp || (tcp.nodePort === nodePort && !turnsLocal)) return undefined;
  return {
    ports: vacate(spec, nodePort, freePort).map((port) => (port.name === "tcp" ? { ...port, nodePort } : port)),
    // Left to the API server, the health check could land on a reserved port, and it cannot be moved afterwards.
    ...(turnsLocal && { externalTrafficPolicy: "Local", healthCheckNodePort: freePort() }),
  };
}

function vacate({ ports = [] }: Spec, nodePort: number, freePort: () => number): NonNullable<Spec["ports"]> {
  return ports.map((port) => (port.nodePort === nodePort ? { ...port, nodePort: freePort() } : port));
}

/** Conditional, since a merge patch replaces the whole port list and would undo a concurrent edit. */
export async function patchSpec(cluster: Cluster, { metadata }: Service, spec: Spec): Promise<void> {
  await cluster.patch(kinds.Service, metadata, { metadata: { resourceVersion: metadata.resourceVersion }, spec });
}

export function isPortConflict(error: unknown): boolean {
  return error instanceof ApiError && error.status === 422 && error.message.includes("port is already allocated");
}

/** Moves the one Service that holds the node port, if it still does. */
export async function evictHolder(nodePort: number, { cluster, log }: PassContext): Promise<void> {
  const services = await cluster.live.list(kinds.Service);
  const holder = services.find((service) => heldPorts(service).includes(nodePort));
  if (!holder?.spec) return;
  const name = `${holder.metadata.namespace}/${holder.metadata.name}`;
  if (holder.spec.healthCheckNodePort === nodePort) {
    throw new Error(`Service ${name} has ${nodePort} as its healthCheckNodePort, which cannot change: recreate it`);
  }
  await patchSpec(cluster, holder, { ports: vacate(holder.spec, nodePort, freePorts(services)) });
  log.info({ holder: name, nodePort }, "moved another Service off a reserved node port");
}
