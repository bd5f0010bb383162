import { kinds, type Fault, type Reader } from "../index.ts";
import { annotations } from "./keys.ts";
import type { Provider } from "./provider.ts";

const awsKeys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] as const;
const azureKeys = ["ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_SUBSCRIPTION_ID", "ARM_TENANT_ID"];
const googleKeys = [
  "GOOGLE_CREDENTIALS",
  "GOOGLE_APPLICATION_CREDENTIALS",
  "GOOGLE_CLOUD_KEYFILE_JSON",
  "GCLOUD_KEYFILE_JSON",
];
const requiredKeys = new Map<string, readonly string[]>([
  ["aws", awsKeys],
  ["azurerm", azureKeys],
  ["azurestack", azureKeys],
]);

const knownKeys = [...awsKeys, ...azureKeys, ...googleKeys];

/** Secrets with only the keys that are checked. The same namespace holds Terraform state, which can be very large. */
export const CredentialSecret: typeof kinds.Secret = {
  ...kinds.Secret,
  trim: ({ apiVersion, kind, metadata: { name, namespace, uid, resourceVersion }, data = {} }) => ({
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion },
    data: Object.fromEntries(Object.entries(data).filter(([key]) => knownKeys.includes(key))),
  }),
};

/** The Secret to check. One outside the controller's namespace is never read. */
export function secretOf({ spec }: Provider, namespace: string): string | undefined {
  return (spec?.secretRef?.namespace === namespace && spec.secretRef.name) || undefined;
}

/** Terranetes runs its jobs under this ServiceAccount whatever the `source`. */
export function serviceAccountOf({ spec }: Provider): string | undefined {
  return spec?.serviceAccount || undefined;
}

/** What is wrong with the Secret and ServiceAccount that a Provider names. It names keys, and never their values. */
export async function credentialFaults(
  provider: Provider,
  namespace: string,
  cluster: Pick<Reader, "get">,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  const [secretName, accountName] = [secretOf(provider, namespace), serviceAccountOf(provider)];
  if (secretName) {
    const secret = await cluster.get(CredentialSecret, { namespace, name: secretName });
    const problem = secret ? keyProblem(provider, secret.data ?? {}) : "does not exist";
    const fix = secret ? `Correct it, or annotate the Provider with ${annotations.skipChecks}=true.` : "Create it.";
    if (problem) faults.push({ field: "spec.secretRef", message: `Secret ${namespace}/${secretName} ${problem}`, fix });
  }
  if (accountName && !(await cluster.get(kinds.ServiceAccount, { namespace, name: accountName }))) {
    const message = `ServiceAccount ${namespace}/${accountName} does not exist`;
    faults.push({ field: "spec.serviceAccount", message, fix: "Create it." });
  }
  return faults;
}

function keyProblem({ metadata, spec }: Provider, data: Record<string, string>): string | undefined {
  const skip = metadata.annotations?.[annotations.skipChecks];
  if (skip && skip.toLowerCase() !== "false") return undefined;
  if (spec?.provider === "google") {
    return googleKeys.some((key) => data[key]) ? undefined : `needs a value for one of ${googleKeys.join(", ")}`;
  }
  const lacking = requiredKeys.get(spec?.provider ?? "")?.filter((key) => !data[key]) ?? [];
  if (lacking.length > 0) return `has no value for ${lacking.join(", ")}`;
  const size = (key: string): number => Buffer.byteLength(data[key] ?? "", "base64");
  const [id, secret] = awsKeys;
  if (spec?.provider === "aws" && size(id) > size(secret))
    return `has an ${id} longer than its ${secret}: they may be swapped`;
  return undefined;
}
