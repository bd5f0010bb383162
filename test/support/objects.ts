// Valid objects, to vary one thing at a time.

const apiVersion = "terraform.appvia.io/v1alpha1";
export const home = "terraform-system";
export const moduleUrl = "https://git.example.test/platform/queue.git?ref=v3";
export const asDefault = { annotations: { "terranetes.appvia.io/default-provider": "true" } };

const make =
  (kind: string, spec: object, metadata: object = {}) =>
  (name: string, moreSpec: object = {}, moreMetadata: object = {}): any => ({
    apiVersion,
    kind,
    metadata: { name, ...metadata, ...moreMetadata },
    spec: { ...structuredClone(spec), ...moreSpec },
  });

export const provider = make("Provider", {
  provider: "aws",
  source: "secret",
  secretRef: { name: "keys", namespace: home },
});
export const configuration = make(
  "Configuration",
  { module: moduleUrl, providerRef: { name: "aws" } },
  { namespace: "default" },
);
export const cloudResource = make(
  "CloudResource",
  { plan: { name: "queue", revision: "1.0.0" } },
  { namespace: "default" },
);
export const policy = make("Policy", {});
export const context = make("Context", { variables: { zone: { description: "The zone", value: "a" } } });
export const plan = make("Plan", {});

export const allowing = (name: string, allowed: string[], selector?: object) =>
  policy(name, { constraints: { modules: { allowed, selector } } });

export const defaulting = (name: string, variables: object, selector: object = {}) =>
  policy(name, { defaults: [{ selector, variables }] });

export const revision = (
  name: string,
  planName = "queue",
  version = "1.0.0",
  moreSpec: object = {},
  metadata: object = {},
) =>
  make("Revision", {
    plan: { name: planName, revision: version, description: "A queue" },
    configuration: { module: moduleUrl, providerRef: { name: "aws" } },
  })(name, moreSpec, metadata);

export const namespace = (name: string, labels?: object): any => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels },
});

export const awsKeys = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "very-secret-value" };

export const secret = (name: string, values: Record<string, string> = awsKeys): any => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace: home },
  data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)])),
});

export const serviceAccount = (name: string): any => ({
  apiVersion: "v1",
  kind: "ServiceAccount",
  metadata: { name, namespace: home },
});

/** An AdmissionReview as the API server would send it. */
export function reviewOf(object: any, oldObject?: any) {
  const request = {
    uid: "review-1",
    operation: oldObject ? "UPDATE" : "CREATE",
    userInfo: { username: "dev" },
    object,
    oldObject,
  };
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
}
