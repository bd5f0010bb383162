export { admit, type Admission, type Verdict } from "./admit.ts";
export { startControlPlane, type ControlPlane, type ControlPlaneOptions } from "./control-plane.ts";
