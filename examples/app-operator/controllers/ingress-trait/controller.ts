import {
  ApiError,
  defineTrigger,
  kinds,
  manifestOf,
  ownerReference,
  type Cluster,
  type Controller,
  type KubeObject,
} from "kube-gatehouse";
import { AppConfig } from "../../kinds/oam.ts";
import { withNamed } from "../../kinds/pod.ts";
import { AuthorizationPolicy, Certificate, DestinationRule, Gateway, VirtualService } from "../../kinds/third-party.ts";
import { IngressTrait } from "../../kinds/verrazzano.ts";
import { inIstioNamespace } from "../../oam/labels.ts";
import { appConfigOf } from "../../oam/traits.ts";
import { childrenOf, isKind, workloadKinds, workloadOf } from "../../oam/workloads.ts";
import { appController, reportSynced, slowBackoff } from "../../reconcile/controller.ts";
import type { Measure } from "../../reconcile/exporter.ts";
import { edit, except, noneIfNotInstalled, refTo } from "../../reconcile/objects.ts";
import { allOf, edited, onIstioLabel, onNeighbours } from "../../reconcile/triggers.ts";
import { gatewayName, gatewaySelector, gatewayServer, ingressObjects, issuedRefs } from "./desired.ts";
import { defaultHost, gatewayService, platformIngress } from "./hosts.ts";

const { namespace: istioSystem } = gatewayService;

export const ingressTraitController = (measure: Measure): Controller =>
  appController(IngressTrait, {
    name: "ingresstrait",
    measure,
    backoff: slowBackoff,
    filter: edited,
    owns: [
      VirtualService,
      DestinationRule,
      ...[Certificate, AuthorizationPolicy].map((kind) => ({ kind, namespace: istioSystem })),
    ],
    triggers: [
      defineTrigger(kinds.Ingress, { ...platformIngress, affects: allOf(IngressTrait) }),
      defineTrigger(kinds.Service, { ...gatewayService, affects: allOf(IngressTrait) }),
      ...onNeighbours(IngressTrait, [...workloadKinds, AppConfig, Gateway], edited),
      ...onNeighbours(IngressTrait, [kinds.Service]),
      onIstioLabel(IngressTrait),
    ],
    reads: [kinds.Pod],
    permissions: [
      { kind: Gateway, verbs: ["create", "patch", "delete"] },
      { kind: kinds.Secret, namespace: istioSystem, verbs: ["delete"] },
      { kind: AppConfig, subresource: "finalizers", verbs: ["update"] },
    ],
    finalizer: {
      name: "ingresstrait.finalizers.verrazzano.io",
      async cleanUp(trait, { cluster, setChildren }) {
        await setChildren([]);
        await deleteIssuedSecret(cluster, trait);
        await leaveGateways(cluster, trait);
      },
    },
    reconcile: (trait, { cluster, setChildren, updateStatus }) =>
      reportSynced(trait, updateStatus, async (status) => {
        const app = await appConfigOf(cluster, trait);
        if (app.metadata.deletionTimestamp) return;
        const workload = await workloadOf(cluster, trait.metadata.namespace, trait.spec.workloadRef);
        const isOwnChild = isKind(workload, kinds.Service) || workload.apiVersion === "apps/v1";
        const family = await childrenOf(cluster, workload, isOwnChild ? [workload] : undefined);
        const around = {
          defaultHost: await defaultHost(cluster, trait),
          services: family.filter((child) => isKind(child, kinds.Service)),
          istio: await inIstioNamespace(cluster, trait),
        };
        const { children, errors } = ingressObjects(trait, around);
        const gateway = await joinGateway(cluster, trait, app, around.defaultHost);
        await leaveGateways(cluster, trait, gateway.metadata.name);
        // What a rule had stays while it is in error, its policies above all.
        await setChildren(children, { prune: errors.length === 0 });
        const resources = [gateway, ...children].map(refTo);
        const dropped = except(status.resources, resources);
        if (errors[0]) {
          status.resources = [...resources, ...dropped];
          throw errors[0];
        }
        if (dropped.some((resource) => isKind(resource, Certificate))) await deleteIssuedSecret(cluster, trait);
        status.resources = resources;
      }),
  });

async function joinGateway(cluster: Cluster, trait: IngressTrait, app: KubeObject, host?: string): Promise<KubeObject> {
  const metadata = {
    namespace: trait.metadata.namespace,
    name: gatewayName(trait),
    ownerReferences: [ownerReference(app)],
  };
  const stored = await cluster.get(Gateway, metadata);
  const spec = { selector: gatewaySelector, servers: withNamed(stored?.spec?.servers, gatewayServer(trait, host)) };
  const wanted = manifestOf(Gateway, { metadata, spec });
  return stored ? edit(cluster, Gateway, stored, wanted) : cluster.create(Gateway, wanted);
}

/** Looks in every application's Gateway, since the label that says which is the trait's may have changed or gone. */
async function leaveGateways(cluster: Cluster, { metadata }: IngressTrait, butNot?: string): Promise<void> {
  for (const gateway of (await cluster.list(Gateway, { namespace: metadata.namespace }).catch(noneIfNotInstalled)) ??
    []) {
    const { name, ownerReferences } = gateway.metadata;
    if (name === butNot || !ownerReferences?.some((owner) => isKind(owner, AppConfig)) || !name.endsWith("-gw"))
      continue;
    const servers = gateway.spec?.servers?.filter((server) => server.name !== metadata.name);
    await edit(cluster, Gateway, gateway, { spec: { servers } }).catch((error: unknown) => {
      // Where a Gateway may not be empty, it goes with its last server.
      if (servers?.length !== 0 || !(error instanceof ApiError) || ![400, 422].includes(error.status)) throw error;
      return cluster.delete(Gateway, gateway.metadata);
    });
  }
}

/** cert-manager leaves the Secret behind. If a Certificate of that name remains, it is another trait's. */
async function deleteIssuedSecret(cluster: Cluster, trait: IngressTrait): Promise<void> {
  const { certificate, secret } = issuedRefs(trait);
  const remaining = await cluster.live.get(Certificate, certificate).catch(noneIfNotInstalled);
  if (remaining && !remaining.metadata.deletionTimestamp) return;
  if (trait.metadata.deletionTimestamp || trait.spec.tls?.secretName !== secret.name)
    await cluster.delete(kinds.Secret, secret);
}
