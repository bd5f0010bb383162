import type { Operator } from "../runtime/operator/operator.ts";
import { defaults, type StartOptions } from "../runtime/operator/options.ts";
import type { Program } from "../runtime/operator/workload.ts";

/** The reverse of `optionsOf`: what makes `serve` run with these options in a Pod. Defaults are left out. */
export function serveArguments(operator: Operator, given: StartOptions): Omit<Program, "image"> {
  const { flags = {}, namespace = "default", ...options } = given;
  const builtIn = Object.entries(options as Record<string, string | number | boolean | readonly string[]>)
    .filter(([name, value]) => value !== (defaults as Record<string, unknown>)[name])
    .map(([name, value]) => {
      const flag = name.replace(/Ms$/, "").replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
      return `--${flag}=${[value].flat().join(",")}${name.endsWith("Ms") ? "ms" : ""}`;
    });
  const own = Object.entries(flags)
    .filter(([name, value]) => value !== operator.flags?.[name]?.default)
    .map(([name, value]) => `--${name}=${String(value)}`);
  // If the operator has a --namespace of its own, the built-in one can be set only through its variable.
  return operator.flags?.["namespace"]
    ? { args: ["serve", ...builtIn, ...own], env: [{ name: "KUBE_NAMESPACE", value: namespace }] }
    : { args: ["serve", `--namespace=${namespace}`, ...builtIn, ...own] };
}
