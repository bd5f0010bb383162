import { crdOf } from "../kube/crd.ts";
import type { Crd } from "../kube/system-kinds.ts";
import type { Assembly } from "./operator.ts";
import type { Options } from "./options.ts";
import { permissionsOf, policyRules } from "./rbac.ts";
import { clientConfigOf, conversionPath } from "./webhook-configurations.ts";

export function crdManifests(assembly: Assembly, options: Options, bundle = ""): Crd[] {
  const converter = { ...clientConfigOf(assembly, options, conversionPath), ...(bundle && { caBundle: btoa(bundle) }) };
  return assembly.kinds.map((kind) => crdOf(kind, assembly.name, { ...converter }));
}

/** A ServiceAccount named after the operator, with a role and a binding for the cluster and for each namespace it uses. */
export function rbacManifests(assembly: Assembly, options: Options): object[] {
  const { name, namespace: home } = assembly;
  const permissions = permissionsOf(assembly, options);
  const apiGroup = "rbac.authorization.k8s.io";
  const roles = [...new Set([undefined, home, ...permissions.map(({ namespace }) => namespace)])].flatMap(
    (namespace) => {
      const rules = policyRules(permissions, namespace);
      const kind = namespace ? "Role" : "ClusterRole";
      const common = { apiVersion: `${apiGroup}/v1`, kind, metadata: { name, namespace } };
      const subjects = [{ kind: "ServiceAccount", name, namespace: home }];
      const binding = { ...common, kind: `${kind}Binding`, roleRef: { apiGroup, kind, name }, subjects };
      return rules.length > 0 ? [{ ...common, rules }, binding] : [];
    },
  );
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: home } }, ...roles];
}
