import { CloudResource, cloudResourcesOfProvider, orderedVersions } from "../apis/cloud-resource.ts";
import { Configuration, configurationsOfProvider } from "../apis/configuration.ts";
import { annotations, isMarked } from "../apis/keys.ts";
import { specExcess } from "../apis/limits.ts";
import { credentialFaults, CredentialSecret } from "../apis/provider-credentials.ts";
import { Provider } from "../apis/provider.ts";
import { planVersionKey, Revision, revisionsOfProvider } from "../apis/revision.ts";
import {
  defineHandler,
  defineIndex,
  kinds,
  parseDuration,
  sameJson,
  selectorProblems,
  type Fault,
  type Handler,
  type KubeObject,
  type Reader,
  type Rule,
} from "../index.ts";
import { impactOn } from "./checks/impact.ts";
import { deleteGuard } from "./checks/in-use.ts";
import { limitsOf } from "./checks/limits.ts";
import { blankFields } from "./checks/required.ts";
import { emptySelectorFaults, selectorFaults, unmatchedSelector, type Labels } from "./matching/selector.ts";

export function providerHandler(namespace: string): Handler<Provider> {
  return defineHandler(Provider, {
    reads: [
      { kind: CredentialSecret, namespace },
      { kind: kinds.ServiceAccount, namespace },
      kinds.Namespace,
      Configuration,
      CloudResource,
      Revision,
    ],
    limits: limitsOf<Provider>("provider", specExcess),
    rules: [
      {
        id: "provider/cloud",
        description: "`spec.provider` is not empty.",
        fix: "Name the Terraform provider, such as aws, azurerm or google.",
        check: ({ object: { spec } }) => blankFields(spec, "spec", "provider"),
      },
      {
        id: "provider/source",
        description: "`spec.source` is `secret` or `injected`.",
        fix: "Use secret with spec.secretRef, or injected with spec.serviceAccount.",
        check({ object: { spec } }) {
          if (spec?.source === "secret" || spec?.source === "injected") return;
          return {
            field: "spec.source",
            message: `${JSON.stringify(spec?.source ?? "")} is not a source of credentials`,
          };
        },
      },
      {
        id: "provider/secret-ref",
        description: "With `source: secret`, `spec.secretRef` names a Secret in the controller's namespace.",
        fix: "Name the Secret that holds the credentials.",
        *check({ object: { spec } }): Generator<Fault> {
          if (spec?.source !== "secret") return;
          const [field, { secretRef }] = ["spec.secretRef", spec];
          if (!secretRef) return yield { field, message: `source secret needs a Secret in namespace ${namespace}` };
          yield* blankFields(secretRef, field, "name");
          if (secretRef.namespace === namespace) return;
          const message = `${JSON.stringify(secretRef.namespace ?? "")} is not the controller's namespace`;
          yield { field: `${field}.namespace`, message, fix: `Keep the Secret in ${namespace}, and say so here.` };
        },
      },
      {
        id: "provider/service-account",
        description: "With `source: injected`, `spec.serviceAccount` is given.",
        fix: "Name the ServiceAccount that has the cloud identity.",
        check: ({ object: { spec } }) =>
          spec?.source === "injected" ? blankFields(spec, "spec", "serviceAccount") : undefined,
      },
      {
        id: "provider/preload",
        description: "`spec.preload`, enabled or not, has a context, a cluster and a region.",
        fix: "Fill it in, or remove spec.preload.",
        check: ({ object: { spec } }) =>
          spec?.preload && blankFields(spec.preload, "spec.preload", "context", "cluster", "region"),
      },
      {
        id: "provider/preload-interval",
        description:
          "`spec.preload.interval` is a Go duration. Terranetes could not list any Provider beside one that it cannot decode.",
        fix: "Use hours, minutes and seconds, such as 24h or 1h30m. There is no unit for days.",
        alwaysEnforced: true,
        check({ object: { spec } }) {
          const interval = spec?.preload?.interval;
          if (interval === undefined || parseDuration(interval) !== undefined) return;
          const message = `Terranetes cannot decode ${JSON.stringify(interval)} as a duration`;
          return { field: "spec.preload.interval", message };
        },
      },
      {
        id: "provider/job-labels",
        severity: "warn",
        description: "Each entry of `spec.job.labels` can be a label.",
        fix: "Correct it, or Terranetes cannot create its jobs.",
        check: ({ object: { spec } }) =>
          selectorProblems({ matchLabels: spec?.job?.labels }).map(({ field, message }) => ({
            field: field.replace("matchLabels", "spec.job.labels"),
            message,
          })),
      },
      {
        id: "provider/selector-valid",
        description: "`spec.selector` can be parsed.",
        fix: "Write it as a Kubernetes label selector.",
        alwaysEnforced: true,
        check: ({ object: { spec } }) => selectorFaults(spec?.selector, "spec.selector"),
      },
      {
        id: "provider/selector-empty",
        severity: "warn",
        description: "No half of `spec.selector` is `{}`, which matches nothing.",
        fix: "Leave it out to match everything.",
        check: ({ object: { spec } }) => emptySelectorFaults(spec?.selector, "spec.selector"),
      },
      {
        id: "provider/stray-secret-ref",
        severity: "warn",
        description: "There is no `spec.secretRef` beside `source: injected`.",
        fix: "Remove it, or set spec.source to secret.",
        check({ object: { spec } }) {
          if (spec?.source !== "injected" || !spec.secretRef) return;
          return { field: "spec.secretRef", message: "with source injected, credentials do not come from a Secret" };
        },
      },
      {
        id: "provider/credentials",
        severity: "warn",
        description:
          "Its Secret exists and has the keys that the cloud needs. Its ServiceAccount exists, under any `source`.",
        fix: "Create or correct it. Until then, the Provider is not Ready.",
        override: `Annotation \`${annotations.skipChecks}: "true"\` skips the keys.`,
        check: ({ object }, cluster) => credentialFaults(object, namespace, cluster),
      },
      refusesExisting,
      deleteGuard({
        id: "provider/in-use",
        description: "No Configuration or CloudResource uses it: without it they could never be destroyed.",
        users,
      }),
    ],
    unique: [
      {
        id: "provider/one-default",
        description: "No other Provider is the default.",
        fix: "Remove the annotation from one of them.",
        field: `metadata.annotations[${annotations.defaultProvider}]`,
        key: (provider) => (isMarked(provider, annotations.defaultProvider) ? "the default Provider" : undefined),
      },
    ],
  });
}

const refusesExisting: Rule<Provider> = {
  id: "provider/refuses-existing",
  severity: "warn",
  description: "A new or changed selector shuts out no Configuration that uses this Provider now.",
  fix: "Widen the selector, or move them to another Provider.",
  check({ object: { metadata, spec }, oldObject }, cluster) {
    const [before, after] = [oldObject?.spec?.selector, spec?.selector];
    if (!after || sameJson(before, after) || selectorFaults(after, "").length > 0) return;
    const change = {
      field: "spec.selector",
      readsNamespaces: Boolean(before?.namespace ?? after.namespace),
      newlyRefuses: ({ metadata: { labels } }: Configuration, namespace: Labels): boolean =>
        unmatchedSelector(after, namespace, labels) !== undefined && !unmatchedSelector(before, namespace, labels),
    };
    const using = cluster.list(Configuration, { where: configurationsOfProvider(metadata.name), expect: "none" });
    return using.then((configurations) => impactOn(configurations, change, cluster));
  },
};

/** A CloudResource that names no Provider uses its Revision's. These are filed by the version that they order. */
const inheritingProvider = defineIndex(CloudResource, (resource) =>
  resource.spec?.providerRef?.name ? [] : orderedVersions(resource).map(planVersionKey),
);

async function users({ metadata: { name } }: Provider, cluster: Reader): Promise<KubeObject[]> {
  const [configurations, resources, revisions] = await Promise.all([
    cluster.list(Configuration, { where: configurationsOfProvider(name), expect: "none" }),
    cluster.list(CloudResource, { where: cloudResourcesOfProvider(name), expect: "none" }),
    cluster.list(Revision, { where: revisionsOfProvider(name), expect: "none" }),
  ]);
  const versions = revisions.flatMap(({ spec }) => (spec ? [planVersionKey(spec.plan)] : []));
  const inheriting = await Promise.all(
    versions.map((key) => cluster.list(CloudResource, { where: inheritingProvider(key), expect: "none" })),
  );
  return [...configurations, ...resources, ...inheriting.flat()];
}
