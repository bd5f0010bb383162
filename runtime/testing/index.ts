export { admit, type Admission, type Verdict } from "./admit.ts";
export { reconcile, type Reconciled, type Reconciliation } from "./reconcile.ts";
export { startControlPlane, type ControlPlane, type ControlPlaneOptions } from "./control-plane.ts";
