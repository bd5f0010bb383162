import { parseModule } from "../../apis/module-address.ts";
import { loadCel, Unknown, type KubeObject } from "../../index.ts";
import { isPresent, valueOfVariable, variableNames, type ResolvedVariables } from "../resolved/variables.ts";
import type { Part, Resolved } from "../resolved/view.ts";

const { celValue, JsonMap, known, LazyMap } = await loadCel();
type CelMap = InstanceType<typeof LazyMap>;

/** The part of the view that each field of `terraform` comes from. */
export const terraformParts: Record<string, Part> = {
  module: "module",
  source: "module",
  variables: "variables",
  provider: "provider",
};

/** `object`, `namespaceObject` and `terraform`, converted once for all the rules that judge a view. */
export function bindingsOf(view: Resolved): CelMap {
  return (view.bindings ??= new LazyMap(["object", "namespaceObject", "terraform"], (name) => {
    if (name === "terraform")
      return new LazyMap(Object.keys(terraformParts), (field) => celValue(terraformField(view, field)));
    return celValue(objectValue(name === "object" ? view.object : view.namespace));
  })) as CelMap;
}

function terraformField({ module, variables, provider }: Resolved, field: string): unknown {
  if (field === "variables" && variables) return new VariablesMap(variables);
  if (field === "provider" && provider !== undefined) return objectValue(provider);
  if (field === "module" && module !== undefined) return module;
  if (field === "source" && module !== undefined) return parseModule(module);
  // Only an old object is judged with a part missing.
  return new Unknown("the stored object has no spec, or its Revision is gone");
}

/** An object without its `managedFields`. Its labels and annotations are maps even when it has none. */
function objectValue(object: KubeObject | null | undefined): object | null {
  if (!object) return null;
  const { labels = {}, annotations = {} } = object.metadata;
  // A spread that adds fields is many times slower.
  const metadata = Object.assign({}, object.metadata, { labels, annotations, managedFields: undefined });
  return { ...object, metadata };
}

/** Besides their values, it may be unknown whether a variable is set, and which there are. */
class VariablesMap extends JsonMap {
  readonly #variables: ResolvedVariables;
  #names: string[] | Unknown | undefined;

  constructor(variables: ResolvedVariables) {
    super(variables.values);
    this.#variables = variables;
  }

  override get(name: string): ReturnType<CelMap["get"]> {
    const value = super.get(name);
    return value !== undefined || typeof name !== "string" ? value : celValue(valueOfVariable(this.#variables, name));
  }

  override has(name: string): boolean {
    return typeof name === "string" && known(isPresent(valueOfVariable(this.#variables, name)));
  }

  override keys(): string[] {
    return known((this.#names ??= variableNames(this.#variables)));
  }
}
