import { kinds, type KubeObject, type Reader } from "kube-gatehouse";
import type { Labels } from "../kinds/pod.ts";

export const appLabel = "app.oam.dev/name";
export const componentLabel = "app.oam.dev/component";
export const istioLabel = "istio-injection";

export function requiredLabel({ kind, metadata }: KubeObject, key: string): string {
  const value = metadata.labels?.[key];
  if (!value) throw new Error(`${kind} ${metadata.name} needs the label ${key}`);
  return value;
}

export function oamLabels(object: KubeObject): Labels {
  return { [appLabel]: requiredLabel(object, appLabel), [componentLabel]: requiredLabel(object, componentLabel) };
}

export async function inIstioNamespace(cluster: Reader, { metadata }: KubeObject): Promise<boolean> {
  const namespace = await cluster.get(kinds.Namespace, { name: metadata.namespace ?? "" });
  return namespace?.metadata.labels?.[istioLabel] === "enabled";
}
