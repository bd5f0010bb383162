import { defineKind, schema, type Infer, type kinds, type LabelSelector, type ObjectOf } from "kube-gatehouse";
import type { Labels, PodSpec } from "./pod.ts";
import type { CoherenceSpec, DomainSpec, ServerSpec } from "./third-party.ts";

const { array, boolean, integer, object, optional, raw, string } = schema;
const oam = { group: "oam.verrazzano.io", version: "v1alpha1", scope: "Namespaced" } as const;
const app = { ...oam, group: "app.verrazzano.io" } as const;

export interface TemplateMetadata {
  name?: string;
  namespace?: string;
  labels?: Labels;
  annotations?: Labels;
}

const text = optional(string());
const texts = optional(array(string()));
const port = optional(integer({ minimum: 0, maximum: 65535 }));
const typedRef = object({ apiVersion: string(), kind: string(), name: string(), uid: text });
const conditions = schema.conditions();
const relation = object({ apiversion: string(), kind: string(), name: string(), namespace: string(), role: string() });
const columns = [{ name: "Synced", jsonPath: '.status.conditions[?(@.type=="Synced")].status' }];
const traitStatus = optional(object({ conditions, resources: optional(array(typedRef)) }));
const lastSeen = { conditions, lastGeneration: text, lastRestartVersion: text };

const accessRule = object({
  from: optional(object({ requestPrincipals: texts })),
  when: optional(array(object({ key: text, values: texts }))),
});
const ingressPath = object({
  path: text,
  pathType: text,
  authorizationPolicy: optional(object({ rules: optional(array(accessRule)) })),
});
const httpCookie = optional(object({ name: text, path: text, ttl: optional(integer("In seconds.")) }));
const ingressRule = object({
  hosts: texts,
  paths: optional(array(ingressPath)),
  destination: optional(object({ host: text, port, httpCookie })),
});

export const IngressTrait = defineKind({
  ...oam,
  kind: "IngressTrait",
  plural: "ingresstraits",
  columns,
  fields: {
    spec: object({
      workloadRef: typedRef,
      tls: optional(object({ secretName: text })),
      rules: optional(array(ingressRule)),
    }),
    status: traitStatus,
  },
});

export const MetricsTrait = defineKind({
  ...oam,
  kind: "MetricsTrait",
  plural: "metricstraits",
  columns,
  fields: {
    spec: object({
      workloadRef: typedRef,
      enabled: optional(boolean("By default, true.")),
      port,
      path: text,
      ports: optional(array(object({ port, path: text }))),
      secret: optional(string("A Secret with the keys username and password.")),
      scraper: optional(string("A Prometheus Deployment, as namespace/name.")),
    }),
    status: optional(
      object({
        conditions,
        resources: optional(array(relation)),
        scrapeJobs: optional(array(string(), "The jobs written to a scraper's ConfigMap.")),
      }),
    ),
  },
});

export const LoggingTrait = defineKind({
  ...oam,
  kind: "LoggingTrait",
  plural: "loggingtraits",
  columns,
  fields: {
    spec: object({ workloadRef: typedRef, loggingConfig: text, loggingImage: text, imagePullPolicy: text }),
    status: traitStatus,
  },
});

export const HelidonWorkload = defineKind({
  ...oam,
  kind: "VerrazzanoHelidonWorkload",
  plural: "verrazzanohelidonworkloads",
  fields: {
    spec: object({
      deploymentTemplate: object({
        metadata: raw<TemplateMetadata>(),
        podSpec: raw<PodSpec>(),
        selector: optional(raw<LabelSelector>()),
        strategy: optional(raw()),
      }),
      serviceTemplate: optional(
        object({
          metadata: optional(raw<TemplateMetadata>()),
          serviceSpec: optional(raw<NonNullable<ObjectOf<typeof kinds.Service>["spec"]>>()),
        }),
      ),
    }),
    status: optional(object({ resources: optional(array(relation)) })),
  },
});

export const CoherenceWorkload = defineKind({
  ...oam,
  kind: "VerrazzanoCoherenceWorkload",
  plural: "verrazzanocoherenceworkloads",
  columns,
  fields: {
    spec: object({ template: raw<{ metadata?: TemplateMetadata; spec?: CoherenceSpec }>() }),
    status: optional(object(lastSeen)),
  },
});

const templateHead = { apiVersion: text, metadata: optional(raw<TemplateMetadata>()) };
const override = optional(object({ value: string(), templateValue: text }));

export const WebLogicWorkload = defineKind({
  ...oam,
  kind: "VerrazzanoWebLogicWorkload",
  plural: "verrazzanoweblogicworkloads",
  columns,
  fields: {
    spec: object({
      template: object({ ...templateHead, spec: raw<DomainSpec>() }),
      clusters: optional(array(object({ ...templateHead, spec: raw<ServerSpec>() }))),
    }),
    status: optional(
      object({
        ...lastSeen,
        lastLifecycleAction: text,
        overrides: optional(
          object(
            { stoppedFrom: text, serverStartPolicy: override, restartVersion: override },
            "What stops, starts and restarts have changed in the Domain.",
          ),
        ),
      }),
    ),
  },
});

const named = { namespace: string(), name: string() };

export const MetricsBinding = defineKind({
  ...app,
  kind: "MetricsBinding",
  plural: "metricsbindings",
  fields: {
    spec: object({
      workload: object({ name: string(), typeMeta: object({ apiVersion: text, kind: text }) }),
      metricsTemplate: object(named),
      prometheusConfigMap: optional(object(named)),
      prometheusConfigSecret: optional(object({ ...named, key: string() })),
    }),
  },
});

export const MetricsTemplate = defineKind({
  ...app,
  kind: "MetricsTemplate",
  plural: "metricstemplates",
  fields: {
    spec: object({
      prometheusConfig: optional(
        object({ scrapeConfigTemplate: string(), targetConfigMap: object({ namespace: text, name: text }) }),
      ),
      workloadSelector: optional(object({ apiGroups: texts, apiVersions: texts, resources: texts })),
    }),
  },
});

export type Relation = Infer<typeof relation>;
export type IngressRule = Infer<typeof ingressRule>;
export type IngressPath = Infer<typeof ingressPath>;
export type IngressTrait = ObjectOf<typeof IngressTrait>;
export type MetricsTrait = ObjectOf<typeof MetricsTrait>;
export type LoggingTrait = ObjectOf<typeof LoggingTrait>;
export type HelidonWorkload = ObjectOf<typeof HelidonWorkload>;
export type CoherenceWorkload = ObjectOf<typeof CoherenceWorkload>;
export type WebLogicWorkload = ObjectOf<typeof WebLogicWorkload>;
export type MetricsBinding = ObjectOf<typeof MetricsBinding>;
