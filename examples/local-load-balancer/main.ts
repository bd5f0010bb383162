import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import { kinds, runCli } from "kube-gatehouse";
import { serviceController } from "./controller.ts";
import { isMultiZone } from "./gateways.ts";

// Only ever written to a status: nothing connects to it.
const machineIp = Object.values(networkInterfaces())
  .flat()
  .find((info) => info?.family === "IPv4" && !info.internal)?.address;

process.exitCode = await runCli({
  name: "local-load-balancer",
  description: "Gives Istio ingress gateways fixed node ports and a load-balancer status",
  devHints: ["kubectl apply -f examples/local-load-balancer/gateway.yaml", "kubectl get services -n istio-ingress"],
  flags: {
    "service-host-ip": { description: "the address of gateways with no zone", default: machineIp ?? "" },
    "service-zone-0-ip": { description: "the address of zone 0's gateway", default: "" },
    "service-zone-1-ip": { description: "the address of zone 1's gateway", default: "" },
    "service-zone-2-ip": { description: "the address of zone 2's gateway", default: "" },
    "service-max-concurrent-reconciles": { description: "how many Services to work on at once", default: 5 },
  },
  configure({ flags, log }) {
    const { "service-max-concurrent-reconciles": workers, ...addresses } = flags;
    if (workers < 1) throw new Error("--service-max-concurrent-reconciles must be at least 1");
    for (const [flag, ip] of Object.entries(addresses)) {
      if (ip && !isIP(ip)) throw new Error(`--${flag} must be an IP address, not ${JSON.stringify(ip)}`);
    }
    const hostIp = flags["service-host-ip"] || "127.0.0.1";
    const zoneIps = [flags["service-zone-0-ip"], flags["service-zone-1-ip"], flags["service-zone-2-ip"]];
    let multiZone = false;
    return {
      controllers: [serviceController({ hostIp, zoneIps, workers, isMultiZone: () => multiZone })],
      permissions: [{ kind: kinds.Node, verbs: ["list"] }],
      async setup(cluster) {
        multiZone = isMultiZone(await cluster.listMetadata(kinds.Node));
        log.info({ multiZone }, "looked at the nodes' zones");
      },
    };
  },
});
