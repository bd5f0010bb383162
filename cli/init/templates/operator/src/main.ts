import { runCli } from "kube-gatehouse";
import { controller } from "./controller.ts";
import { handler } from "./handler.ts";

process.exitCode = await runCli({
  name: "acme-backups",
  defaultNamespace: "acme-backups",
  handlers: [handler],
  controllers: [controller],
  devHints: [
    "kubectl apply -f examples/backup.yaml",
    "kubectl apply -f examples/claim.yaml -f examples/backup.yaml",
    "kubectl get backups",
  ],
});
