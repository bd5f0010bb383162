import { annotations } from "../apis/keys.ts";
import { credentialFaults, CredentialSecret, secretOf, serviceAccountOf } from "../apis/provider-credentials.ts";
import { Provider } from "../apis/provider.ts";
import {
  defineController,
  defineIndex,
  defineTrigger,
  kinds,
  when,
  type Cluster,
  type Controller,
  type Kind,
} from "../index.ts";
import { announce, nextStatus } from "./readiness.ts";

export function providerController(namespace: string): Controller {
  // Editing a Secret leaves the Provider's generation alone, so it needs a trigger of its own.
  const triggerOn = (
    kind: Kind,
    nameIn: (provider: Provider) => string | undefined,
  ): ReturnType<typeof defineTrigger> => {
    const using = defineIndex(Provider, (provider) => [nameIn(provider)]);
    return defineTrigger(kind, {
      namespace,
      affects: async ({ metadata }, cluster) =>
        (await cluster.list(Provider, { where: using(metadata.name) })).map((user) => user.metadata),
    });
  };
  return defineController(Provider, {
    name: "provider",
    eventSource: "provider.terraform.appvia.io",
    workers: 10,
    filter: when.or(when.generationChanged, when.annotationChanged(annotations.skipChecks)),
    triggers: [
      triggerOn(CredentialSecret, (provider) => secretOf(provider, namespace)),
      triggerOn(kinds.ServiceAccount, serviceAccountOf),
    ],
    async reconcile(provider, context) {
      if (provider.metadata.deletionTimestamp) return;
      const problems = await problemsOf(provider, namespace, context.cluster);
      const readiness = {
        name: "Provider Ready",
        ready: problems.length === 0,
        message: problems.join(" ") || "Credentials are in place",
      };
      const status = nextStatus(provider, readiness);
      if (status && (await context.updateStatus(status))) announce(provider, readiness, context);
    },
  });
}

async function problemsOf(provider: Provider, namespace: string, cluster: Cluster): Promise<string[]> {
  // Admission refuses these, but a Provider may have been stored without it.
  const source = provider.spec?.source;
  if (source !== "secret" && source !== "injected") return ["Set spec.source to secret or injected."];
  if (source === "secret" && !secretOf(provider, namespace))
    return [`Set spec.secretRef to a Secret in namespace ${namespace}.`];
  if (source === "injected" && !serviceAccountOf(provider)) return ["Set spec.serviceAccount."];

  let faults = await credentialFaults(provider, namespace, cluster);
  // A Secret applied together with its Provider may not be in the cache yet, and a false alarm stays in the events.
  const wasFaulty = provider.status?.conditions?.some(
    ({ type, reason }) => type === "Ready" && reason === "ActionRequired",
  );
  if (faults.length > 0 && !wasFaulty) faults = await credentialFaults(provider, namespace, cluster.live);
  return faults.map(({ message, fix }) => `${message}. ${fix}`);
}
