import type { kinds, ObjectOf } from "kube-gatehouse";
import type { IngressRule } from "../../kinds/verrazzano.ts";

export type Service = ObjectOf<typeof kinds.Service>;
type Port = { name?: string; port: number };

const webLogicPorts = /^(tcp-(cbt|ldap|iiop|snmp|default|internal-t3)|tls-(ldaps|default|cbts|iiops)|internal-t3)$/;

/** Where a rule's traffic goes: what it names, with the rest chosen from the workload's Services. */
export function destinationOf(
  { destination = {} }: IngressRule,
  services: readonly Service[],
): { host: string; port?: { number: number } } {
  const { host, port } = destination;
  const at = (name: string, number?: number): ReturnType<typeof destinationOf> => ({
    host: name,
    port: number ? { number } : undefined,
  });
  if (host) return at(host, port);
  const candidates = services.filter(({ spec }) => !port || spec?.ports?.some((exposed) => exposed.port === port));
  if (candidates.length === 0) throw new Error(`none of the workload's Services has the port ${port}`);
  const withAddress = candidates.filter(({ spec }) => spec?.clusterIP && spec.clusterIP !== "None");
  const isPreferred = (service: Service): boolean => preferredPorts(service).length > 0;
  const service = onlyOne(candidates, withAddress, withAddress.filter(isPreferred), candidates.filter(isPreferred));
  if (!service) throw new Error("cannot choose among the workload's Services: set destination.host");
  const ports = service.spec?.ports ?? [];
  if (port || ports.length === 0) return at(service.metadata.name, port);
  const chosen = onlyOne(ports, preferredPorts(service));
  if (!chosen)
    throw new Error(`cannot choose among the ports of Service ${service.metadata.name}: set destination.port`);
  return at(service.metadata.name, chosen.port);
}

function preferredPorts({ spec }: Service): Port[] {
  const isWebLogic = (spec?.selector?.["weblogic.createdByOperator"] ?? "false") !== "false";
  return (spec?.ports ?? []).filter(
    ({ name = "" }) => name.startsWith("http") || (isWebLogic && webLogicPorts.test(name)),
  );
}

/** The entry of the first list that has exactly one. */
function onlyOne<T>(...lists: (readonly T[])[]): T | undefined {
  return lists.find((list) => list.length === 1)?.[0];
}
