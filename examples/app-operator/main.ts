import { runCli } from "kube-gatehouse";
import { appOperator } from "./operator.ts";

process.exitCode = await runCli(appOperator);
