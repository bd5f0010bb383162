import type { ResolvedView, TerraformRule } from "kube-gatehouse/terraform";

/** Judges every Configuration and CloudResource by the module that Terraform will really be given. */
export const modulePinned = {
  id: "acme/module-pinned",
  description: "A module names a release.",
  fix: "End the URL with ?ref= and a tag, such as v1.2.0.",
  check({ terraform }: Pick<ResolvedView, "terraform">) {
    if (/[?&]ref=v\d/.test(terraform.module)) return undefined;
    return { field: "spec.module", message: "the module is not pinned" };
  },
} satisfies TerraformRule;
