import { defineOperator } from "kube-gatehouse";
import { ingressHosts } from "./ingress-hosts.ts";
import { overscale } from "./overscale.ts";
import { podSecurity } from "./pod-security/handlers.ts";
import { sealed } from "./sealed.ts";
import { sidecar } from "./sidecar.ts";

export const clusterGuard = defineOperator({
  name: "cluster-guard",
  description: "Guards Pods, workloads and Ingresses in Namespaces labelled guard.example/level",
  devHints: ["kubectl apply -f examples/cluster-guard/shop.yaml"],
  handlers: [...podSecurity, ingressHosts, overscale, sealed, sidecar],
});
