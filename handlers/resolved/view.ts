import type { CloudResource } from "../../apis/cloud-resource.ts";
import type { Configuration } from "../../apis/configuration.ts";
import type { Provider } from "../../apis/provider.ts";
import type { KubeObject } from "../../index.ts";
import type { ResolvedVariables } from "./variables.ts";

/** An object that leads to a Terraform run. */
export type Runnable = Configuration | CloudResource;

/** The parts of the resolved view that cost a lookup. */
export type Part = "namespace" | "module" | "variables" | "provider";

/** The resolved view, with only the parts that were asked for. */
export interface Resolved {
  object: Runnable;
  namespace?: KubeObject;
  module?: string;
  variables?: ResolvedVariables;
  provider?: Provider | null;
}
