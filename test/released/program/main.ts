import { runCli } from "kube-gatehouse";
import { notes } from "./notes.ts";

process.exitCode = await runCli(notes);
