// Names that users and Terranetes rely on. The three prefixes differ on purpose.

export const api = { group: "terraform.appvia.io", version: "v1alpha1" } as const;

/** The kinds that gatehouse adds. */
export const ownApi = { group: "kube-gatehouse.io", version: "v1alpha1" } as const;

export const annotations = {
  defaultProvider: "terranetes.appvia.io/default-provider",
  skipChecks: "providers.terraform.appvia.io/skip-checks",
  appliedDefaults: "terraform.appvia.io/defaults",
  skipDefaultsCheck: "terraform.appvia.io/skip-defaults-check",
  /** Terranetes sets this to "false" while a plan waits for approval. */
  apply: "terraform.appvia.io/apply",
  /** Terranetes plans again when this is set to the current Unix time. */
  retry: "terraform.appvia.io/retry",
  authors: "kube-gatehouse/authors",
  orphan: "terraform.appvia.io/orphan",
  skipUpdateProtection: "terraform.appvia.io/revision.skip-update-protection",
} as const;

export const labels = {
  plan: "terraform.appvia.io/plan",
  /** On a CloudResource, and on the Configuration made from it: the version. */
  revision: "terraform.appvia.io/revision",
  /** On a Revision: its version. On a Configuration made from a CloudResource: the Revision's name. */
  revisionName: "terraform.appvia.io/revision-name",
  /** On a Configuration that has `spec.plan`: the version. */
  revisionVersion: "terranetes.appvia.io/revision-version",
  cloudResourceName: "terraform.appvia.io/cloud-resource-name",
} as const;

/** Terranetes adds these. We only clear them, from objects that are being deleted. */
export const finalizers = { revision: "revision.terraform.appvia.io", plan: "plan.terraform.appvia.io" } as const;

/** These annotations count only when they are exactly `true`. */
export function isMarked({ metadata }: { metadata: { annotations?: Record<string, string> } }, key: string): boolean {
  return metadata.annotations?.[key] === "true";
}
