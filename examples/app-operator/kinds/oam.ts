// The OAM runtime's kinds. These minimal CRDs are registered only where the real ones are missing.
import { defineKind, schema } from "kube-gatehouse";

const { optional, raw } = schema;
const group = { group: "core.oam.dev", version: "v1alpha2", scope: "Namespaced" } as const;

export interface TypedRef {
  apiVersion: string;
  kind: string;
  name: string;
}

export interface Component {
  componentName?: string;
  traits?: { trait?: { kind?: string } }[];
}

export const AppConfig = defineKind({
  ...group,
  kind: "ApplicationConfiguration",
  plural: "applicationconfigurations",
  fields: {
    spec: optional(raw<{ components?: Component[] }>()),
    status: optional(raw<{ workloads?: { workloadRef?: TypedRef }[] }>()),
  },
});

export const ContainerizedWorkload = defineKind({
  ...group,
  kind: "ContainerizedWorkload",
  plural: "containerizedworkloads",
  fields: { spec: optional(raw()), status: optional(raw<{ resources?: TypedRef[] }>()) },
});

export const WorkloadDefinition = defineKind({
  ...group,
  scope: "Cluster",
  kind: "WorkloadDefinition",
  plural: "workloaddefinitions",
  fields: {
    spec: optional(
      raw<{ childResourceKinds?: { apiVersion: string; kind: string; selector?: Record<string, string> }[] }>(),
    ),
  },
});
