import { kinds, manifestOf, type KubeObject } from "kube-gatehouse";
import type { Container, Mount, Volume } from "../kinds/pod.ts";
import type { LoggingTrait } from "../kinds/verrazzano.ts";
import { fitName } from "../reconcile/objects.ts";

export const traitContainer = "logging-stdout";

/** The name of a target's ConfigMap and of the volume for it, which may hold no dots and at most 63 characters. */
export function traitConfigName(target: { kind: string; name: string }): string {
  return fitName(`${traitContainer}-${target.name.replaceAll(".", "-")}-${target.kind.toLowerCase()}`, 63);
}

/** The parts that run a LoggingTrait's own Fluentd configuration beside a target. */
export function traitSidecar(
  { spec }: LoggingTrait,
  target: { kind: string; name: string },
  defaultImage: string,
): { configMap: KubeObject; volume: Volume; mount: Mount; container: Container } {
  const name = traitConfigName(target);
  const image = spec.loggingImage || defaultImage;
  if (!image) throw new Error("the LoggingTrait has no loggingImage, and the operator no --fluentd-image");
  return {
    configMap: manifestOf(kinds.ConfigMap, { metadata: { name }, data: { "custom.conf": spec.loggingConfig ?? "" } }),
    volume: { name, configMap: { name, defaultMode: 0o400 } },
    mount: { name, mountPath: "/fluentd/etc/custom.conf", subPath: "custom.conf", readOnly: true },
    container: {
      name: traitContainer,
      image,
      ...(spec.imagePullPolicy && { imagePullPolicy: spec.imagePullPolicy }),
      env: [{ name: "FLUENTD_CONF", value: "custom.conf" }],
    },
  };
}
