import { runCli } from "kube-gatehouse";
import { clusterGuard } from "./operator.ts";

process.exitCode = await runCli(clusterGuard);
