import { pathToFileURL } from "node:url";

/** The operator that `dist/main.js` runs, for tests that run its commands many times and cannot afford a process each. */
export const { gatehouse }: typeof import("../../gatehouse.ts") = await import(pathToFileURL("dist/gatehouse.js").href);
