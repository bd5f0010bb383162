// Kinds that other projects install.
import { defineKind, type Kind, type KubeObject } from "kube-gatehouse";
import type { Container, Labels, Mount, Volume } from "./pod.ts";

export type WithSpec<Spec = object> = KubeObject & { spec?: Spec };

function installedElsewhere<Spec = object>(apiVersion: string, kind: string, plural: string): Kind<WithSpec<Spec>> {
  const [group = "", version = ""] = apiVersion.split("/");
  return defineKind<WithSpec<Spec>>({ group, version, kind, plural, scope: "Namespaced" });
}

export interface CoherenceSpec {
  labels?: Labels;
  annotations?: Labels;
  ports?: { service?: { labels?: Labels } }[];
  jvm?: { args?: string[] };
  sideCars?: Container[];
  volumes?: Volume[];
  volumeMounts?: Mount[];
  configMapVolumes?: Mount[];
  coherence?: { metrics?: { enabled?: boolean; port?: number; ssl?: { enabled?: boolean; secrets?: string } } };
}

export interface ServerSpec {
  serverPod?: { labels?: Labels; containers?: Container[]; volumes?: Volume[]; volumeMounts?: Mount[] };
  serverService?: { labels?: Labels };
}

export interface DomainSpec extends ServerSpec {
  domainUID?: string;
  domainHomeSourceType?: string;
  logHome?: string;
  logHomeEnabled?: boolean;
  logHomeLayout?: string;
  serverStartPolicy?: string;
  restartVersion?: string;
  monitoringExporter?: object;
  webLogicCredentialsSecret?: { name?: string };
  configuration?: {
    istio?: { enabled?: boolean };
    model?: { configMap?: string; runtimeEncryptionSecret?: string };
    initializeDomainOnPV?: { domain?: { domainCreationConfigMap?: string } };
  };
}

const istio = "networking.istio.io/v1alpha3";

export const Certificate = installedElsewhere("cert-manager.io/v1", "Certificate", "certificates");
export const Gateway = installedElsewhere<{ selector?: Labels; servers?: { name?: string }[] }>(
  istio,
  "Gateway",
  "gateways",
);
export const VirtualService = installedElsewhere(istio, "VirtualService", "virtualservices");
export const DestinationRule = installedElsewhere(istio, "DestinationRule", "destinationrules");
export const AuthorizationPolicy = installedElsewhere(
  "security.istio.io/v1beta1",
  "AuthorizationPolicy",
  "authorizationpolicies",
);
export const ServiceMonitor = installedElsewhere("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors");
export const Coherence = installedElsewhere<CoherenceSpec>("coherence.oracle.com/v1", "Coherence", "coherence");
export const Domain = installedElsewhere<DomainSpec>("weblogic.oracle/v8", "Domain", "domains");
export const DomainV9 = installedElsewhere<DomainSpec>("weblogic.oracle/v9", "Domain", "domains");
export const WebLogicCluster = installedElsewhere<ServerSpec>("weblogic.oracle/v1", "Cluster", "clusters");
