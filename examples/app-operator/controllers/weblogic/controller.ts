import { randomInt } from "node:crypto";
import { kinds, ownerReference, type Cluster, type Controller, type KubeObject } from "kube-gatehouse";
import { AppConfig } from "../../kinds/oam.ts";
import { Domain, DomainV9, WebLogicCluster, type DomainSpec } from "../../kinds/third-party.ts";
import { LoggingTrait, WebLogicWorkload } from "../../kinds/verrazzano.ts";
import { logConfig } from "../../logging/log-sidecar.ts";
import { inIstioNamespace } from "../../oam/labels.ts";
import { restartVersionOf } from "../../oam/restart.ts";
import { appConfigOf, traitOf } from "../../oam/traits.ts";
import { appController, reportSynced } from "../../reconcile/controller.ts";
import { edit, ensure, mustGet } from "../../reconcile/objects.ts";
import { createdOrDeleted, edited, onIstioLabel, onNeighbours } from "../../reconcile/triggers.ts";
import { modelConfig, webLogicObjects, type Images } from "./desired.ts";
import { actionOf, isV8, nextOverrides } from "./lifecycle.ts";

const pluginKey = "WebLogicPlugin.yaml";
const pluginModel = { [pluginKey]: "resources:\n  WebAppContainer:\n    WeblogicPluginEnabled: true\n" };
const passwordCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export const webLogicController = (images: Images): Controller =>
  appController(WebLogicWorkload, {
    name: "weblogicworkload",
    filter: edited,
    owns: [Domain, DomainV9, WebLogicCluster, kinds.ConfigMap],
    triggers: [
      ...onNeighbours(WebLogicWorkload, [AppConfig, LoggingTrait], edited),
      ...onNeighbours(WebLogicWorkload, [kinds.Secret], createdOrDeleted),
      ...onNeighbours(WebLogicWorkload, [kinds.ConfigMap]),
      onIstioLabel(WebLogicWorkload),
    ],
    permissions: [
      { kind: kinds.Secret, verbs: ["create"] },
      { kind: AppConfig, subresource: "finalizers", verbs: ["update"] },
    ],
    reconcile: (workload, { cluster, setChildren, updateStatus }) =>
      reportSynced(workload, updateStatus, async (status) => {
        const { namespace, generation } = workload.metadata;
        const { template } = workload.spec;
        const app = await appConfigOf(cluster, workload);
        if (app.metadata.deletionTimestamp) return;
        const domainRef = { namespace, name: template.metadata?.name ?? "" };
        const hasDomain = status.lastGeneration ?? (await cluster.get(isV8(workload) ? Domain : DomainV9, domainRef));
        const overrides = nextOverrides(workload, hasDomain !== undefined);
        const logging = await traitOf(cluster, workload, LoggingTrait);
        const children = webLogicObjects(workload, {
          images,
          overrides,
          logging,
          istio: await inIstioNamespace(cluster, workload),
        });
        await ensure(cluster, kinds.ConfigMap, logConfig("weblogic", namespace));
        await ensureEncryptionSecret(cluster, app, template.spec);
        await ensureModel(cluster, app, template.spec);
        await setChildren(children);
        status.overrides = overrides;
        status.lastGeneration = String(generation);
        status.lastRestartVersion = restartVersionOf(workload);
        status.lastLifecycleAction = actionOf(workload);
      }),
  });

async function ensureEncryptionSecret(cluster: Cluster, app: KubeObject, spec: DomainSpec): Promise<void> {
  const ref = { namespace: app.metadata.namespace, name: spec.configuration?.model?.runtimeEncryptionSecret ?? "" };
  if (!ref.name || (await cluster.get(kinds.Secret, ref))) return;
  const password = Array.from({ length: 128 }, () => passwordCharacters[randomInt(passwordCharacters.length)]).join("");
  await cluster.create(kinds.Secret, {
    metadata: { ...ref, ownerReferences: [ownerReference(app)] },
    stringData: { password },
  });
}

async function ensureModel(cluster: Cluster, app: KubeObject, spec: DomainSpec): Promise<void> {
  const { name, isUsers } = modelConfig(spec);
  const ref = { namespace: app.metadata.namespace, name };
  const stored = await (isUsers ? mustGet(cluster, kinds.ConfigMap, ref) : cluster.get(kinds.ConfigMap, ref));
  if (!stored) {
    const metadata = {
      ...ref,
      labels: { "weblogic.domainUID": spec.domainUID ?? "" },
      ownerReferences: [ownerReference(app)],
    };
    await cluster.create(kinds.ConfigMap, { metadata, data: pluginModel });
  } else if (!stored.data?.[pluginKey]) await edit(cluster, kinds.ConfigMap, stored, { data: pluginModel });
}
