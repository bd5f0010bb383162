import { extendGatehouse } from "kube-gatehouse/terraform";

/** The operator that `dist/main.js` runs, for tests that run its commands many times and cannot afford a process each. */
export const gatehouse = extendGatehouse({});
