import { runCli } from "kube-gatehouse";
import { operator } from "./operator.ts";

process.exitCode = await runCli(operator);
