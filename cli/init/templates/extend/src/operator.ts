import { extendGatehouse } from "kube-gatehouse/terraform";
import { modulePinned } from "./module-pinned.ts";

export const operator = extendGatehouse({
  rules: [modulePinned],
  devHints: [
    "kubectl apply -f examples/provider.yaml",
    "kubectl apply -f examples/unpinned.yaml",
    "kubectl apply -f examples/pinned.yaml",
  ],
});
