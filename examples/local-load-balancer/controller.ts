import { defineController, defineTrigger, kinds, matchesSelector, sameJson, when } from "kube-gatehouse";
import type { Controller } from "kube-gatehouse";
import { gatewayAt, ingressOf, internalIps, selectors } from "./gateways.ts";
import { evictHolder, freePorts, isPortConflict, patchSpec, specPatch } from "./node-ports.ts";

export interface Settings {
  hostIp: string;
  zoneIps: readonly string[];
  workers: number;
  isMultiZone(): boolean;
}

const nodeAddresses = defineTrigger(kinds.Node, {
  filter: ({ old, object }) => !sameJson(internalIps(old), internalIps(object)),
  async affects(_node, cluster) {
    const selected = await Promise.all(selectors.map((labels) => cluster.list(kinds.Service, { labels })));
    return selected.flat().map(({ metadata }) => metadata);
  },
});

export function serviceController(settings: Settings): Controller {
  return defineController(kinds.Service, {
    name: "service",
    workers: settings.workers,
    filter: when.or(...selectors.map(when.labelled)),
    triggers: [nodeAddresses],
    permissions: [{ kind: kinds.Service, verbs: ["patch"] }],
    async reconcile(service, context) {
      const { cluster, updateStatus } = context;
      const { metadata, spec, status } = service;
      // A retry can come after the labels were removed.
      const isSelected = selectors.some((selector) => matchesSelector(selector, metadata.labels));
      if (!isSelected || spec?.type !== "LoadBalancer") return;

      const gateway = gatewayAt(metadata);
      if (gateway) {
        const local = gateway.zone === undefined && settings.isMultiZone();
        const patch = specPatch(spec, gateway.nodePort, local, freePorts(await cluster.list(kinds.Service)));
        try {
          // The patch starts another pass, which writes the status.
          if (patch) return await patchSpec(cluster, service, patch);
        } catch (error) {
          if (!isPortConflict(error)) throw error;
          await evictHolder(gateway.nodePort, context);
          return { requeue: true };
        }
      }

      const isMapped = gateway && spec.ports?.some(({ name }) => name === "tcp");
      const mappedIp = gateway?.zone === undefined ? settings.hostIp : settings.zoneIps[gateway.zone];
      const ingress = ingressOf(await cluster.list(kinds.Node), isMapped ? mappedIp : undefined);
      // The API server adds an ipMode to each entry.
      const written = (status?.loadBalancer?.ingress ?? []).map(({ ipMode: _ipMode, ...entry }) => entry);
      if (!sameJson(written, ingress)) await updateStatus({ ...status, loadBalancer: { ingress } });
    },
  });
}
