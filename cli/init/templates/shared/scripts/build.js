import { build } from "esbuild";
import { bundleOptions, writeIfCompiles } from "./bundle.js";

// esbuild has printed its errors by the time that it rejects.
const result = await build(bundleOptions).catch((failure) => (failure.errors ? failure : Promise.reject(failure)));
if (!writeIfCompiles(result)) process.exitCode = 1;
