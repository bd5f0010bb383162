import type { CloudResource } from "../../apis/cloud-resource.ts";
import type { Configuration } from "../../apis/configuration.ts";
import type { Provider } from "../../apis/provider.ts";
import type { KubeObject } from "../../index.ts";
import type { ResolvedVariables } from "./variables.ts";

/** An object that leads to a Terraform run. */
export type Runnable = Configuration | CloudResource;

/** The parts of the resolved view that cost a lookup. */
export type Part = "namespace" | "module" | "variables" | "provider";

/** The resolved view of one object. A part is absent until it has been asked for, and then never changes. */
export interface Resolved {
  object: Runnable;
  namespace?: KubeObject;
  module?: string;
  /** The forms of `module` that patterns are tried on, kept for all the Guardrails of a review. */
  spellings?: readonly string[];
  variables?: ResolvedVariables;
  provider?: Provider | null;
  /** The same as CEL values. Expressions keep them here, so that each part is converted once a review. */
  bindings?: object;
}
