import { runCli } from "kube-gatehouse";
import { SmiController } from "./sdk.ts";

// A mesh would program its proxies here. This one reports its splits, and leaves the other kinds to the defaults.
const smi = new SmiController();
smi.register({
  upsertTrafficSplit: ({ spec }, { log }) => log.info({ backends: spec?.backends }, "splitting traffic"),
  deleteTrafficSplit: (_split, { log }) => log.info("no longer splitting traffic"),
});

process.exitCode = await runCli(smi.operator);
