import { allowing, configuration, provider } from "../support/objects.ts";

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

const repository = (policy: number, pattern: number) => `https://git.example.test/team-${policy}/module-${pattern}.git`;

/** Five anchored URL prefixes. Names sort in the order of their numbers. */
export const benchPolicy = (index: number) =>
  allowing(
    `policy-${String(index).padStart(4, "0")}`,
    [0, 1, 2, 3, 4].map((pattern) => `^${repository(index, pattern).replaceAll(".", "\\.")}`),
  );

/** Allowed only by the last pattern of the last of so many Policies. */
export const benchConfiguration = (name: string, policies: number, more = {}) =>
  configuration(name, {
    module: `${repository(policies - 1, 4)}?ref=${name}`,
    variables: { name, size: "small", replicas: 2, tags: { team: "otters", stage: "test" } },
    writeConnectionSecretToRef: { name: `${name}-outputs`, keys: ["endpoint", "arn:ARN"] },
    ...more,
  });

export interface Workload {
  path: string;
  /** With @N@ where each request gets a number of its own. */
  body: string;
  allowed: boolean;
  /** Whether a 429 is a right answer too. */
  mayShed?: boolean;
}

/** About 2 kB, as the API server sends for a `kubectl apply`. */
function workload(object: any, allowed = true): Workload {
  const { name, namespace } = object.metadata;
  const [group, version, resource] = ["terraform.appvia.io", "v1alpha1", `${object.kind.toLowerCase()}s`];
  const fieldsOf = (value: any): object =>
    value?.constructor === Object
      ? Object.fromEntries([[".", {}], ...Object.keys(value).map((key) => [`f:${key}`, fieldsOf(value[key])])])
      : {};
  const time = "2026-01-01T00:00:00Z";
  const manager = { manager: "kubectl-client-side-apply", operation: "Update", apiVersion: object.apiVersion, time };
  const metadata = {
    ...object.metadata,
    uid: "5f0c2d3e-7b1a-4c59-9e55-@N@",
    generation: 1,
    creationTimestamp: time,
    annotations: { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(object) },
    managedFields: [{ ...manager, fieldsType: "FieldsV1", fieldsV1: fieldsOf({ spec: object.spec }) }],
  };
  const request = {
    uid: "bench-7b1a-4c59-9e55-@N@",
    kind: { group, version, kind: object.kind },
    resource: { group, version, resource },
    requestKind: { group, version, kind: object.kind },
    requestResource: { group, version, resource },
    name,
    namespace,
    operation: "CREATE",
    userInfo: { username: "developer", groups: ["developers", "system:authenticated"] },
    object: { ...object, metadata },
    oldObject: null,
    dryRun: false,
    options: {
      kind: "CreateOptions",
      apiVersion: "meta.k8s.io/v1",
      fieldManager: manager.manager,
      fieldValidation: "Strict",
    },
  };
  const body = JSON.stringify({ kind: "AdmissionReview", apiVersion: "admission.k8s.io/v1", request });
  return { path: `/validate/${group}/${resource}?timeout=5s`, body, allowed };
}

export const workloads = {
  provider: workload(provider("provider-@N@", { summary: "Credentials for the platform team's own test account" })),
  configuration: (policies: number) => workload(benchConfiguration("queue-@N@", policies)),
  denial: workload(benchConfiguration("queue-@N@", -1), false),
  faultyProvider: workload(provider("provider-@N@", { source: "neither" }), false),
  /** A denial stays in flight until a live read has confirmed it. The review holds the padding twice. */
  largeDenial: (bytes: number) =>
    workload(benchConfiguration("queue-@N@", -1, { tfVars: `@REPEAT${bytes / 2}:x@` }), false),
  /** Empty maps take the most heap for their bytes, and no rule limits or reads `managedFields`. */
  denialWithMaps(count: number): Workload {
    const { body, ...rest } = workload(benchConfiguration("queue-@N@", -1), false);
    return { ...rest, body: body.replace('"managedFields":[', `$&@REPEAT${count}:{},@`) };
  },
};
