import { defineOperator, kinds } from "kube-gatehouse";
import { appConfigController } from "./controllers/app-config.ts";
import { coherenceController } from "./controllers/coherence.ts";
import { containerizedController } from "./controllers/containerized.ts";
import { helidonController } from "./controllers/helidon.ts";
import { ingressTraitController } from "./controllers/ingress-trait/controller.ts";
import { loggingTraitController } from "./controllers/logging-trait.ts";
import { metricsBindingController } from "./controllers/metrics-binding/controller.ts";
import { metricsTraitController, platformScraper } from "./controllers/metrics-trait/controller.ts";
import { namespaceController } from "./controllers/namespace.ts";
import { webLogicController } from "./controllers/weblogic/controller.ts";
import { WorkloadDefinition } from "./kinds/oam.ts";
import { MetricsTemplate } from "./kinds/verrazzano.ts";
import { exporter } from "./reconcile/exporter.ts";

export const appOperator = defineOperator({
  name: "app-operator",
  description: "Turns Open Application Model workloads and traits into Kubernetes, Istio and Prometheus objects.",
  defaultNamespace: "verrazzano-system",
  flags: {
    "default-metrics-scraper": {
      description: "the Prometheus Deployment, as namespace/name, of a MetricsTrait that names none",
      default: platformScraper,
    },
    "cluster-name": { description: "the verrazzano_cluster label of scraped metrics", default: "local" },
    "scrape-config-namespaces": {
      description: "where a MetricsBinding may write scrape jobs, besides its own namespace",
      default: "verrazzano-system,verrazzano-monitoring",
    },
    "fluentd-image": { description: "the image of log sidecars", default: "", env: "DEFAULT_FLUENTD_IMAGE" },
    "weblogic-exporter-image": {
      description: "the image of WebLogic's monitoring exporter",
      default: "",
      env: "WEBLOGIC_MONITORING_EXPORTER_IMAGE",
    },
  },
  configure({ flags, log, metrics }) {
    const clusterName = flags["cluster-name"];
    const images = { fluentd: flags["fluentd-image"], exporter: flags["weblogic-exporter-image"] };
    const scrapeNamespaces = flags["scrape-config-namespaces"].split(",").map((name) => name.trim());
    return {
      kinds: [MetricsTemplate, WorkloadDefinition],
      controllers: [
        ingressTraitController(exporter(metrics, "ingresstrait")),
        metricsTraitController(flags["default-metrics-scraper"], clusterName),
        loggingTraitController(images.fluentd),
        helidonController(exporter(metrics, "helidonworkload", "helidon")),
        coherenceController(images.fluentd, exporter(metrics, "cohworkload")),
        webLogicController(images),
        containerizedController,
        appConfigController(exporter(metrics, "appconfig")),
        namespaceController,
        metricsBindingController(clusterName, scrapeNamespaces),
      ],
      permissions: [{ kind: kinds.Namespace, name: "ingress-nginx", verbs: ["get"] }],
      async setup(cluster) {
        const found = await cluster.live.get(kinds.Namespace, { name: "ingress-nginx" });
        const isOurs = Boolean(found?.metadata.labels?.["verrazzano.io/namespace"]);
        log.info({ ingressNamespace: isOurs ? "ingress-nginx" : "verrazzano-ingress-nginx" }, "ingress namespace");
      },
    };
  },
});
