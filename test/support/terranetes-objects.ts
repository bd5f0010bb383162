// The objects that the stand-in for Terranetes's controller sends. This shares no code with the product, so that each
// can be tested against the other.

const inRunSpec = [
  "enableAutoApproval",
  "enableDriftDetection",
  "terraformVersion",
  "tfVars",
  "valueFrom",
  "valueFrom.*.name",
  "valueFrom.*.optional",
  "providerRef.namespace",
  "writeConnectionSecretToRef.keys",
  "auth.name",
  "auth.namespace",
];

/** For each kind, the paths within `spec` that Go leaves out when they are empty. `*` is every item of a list. */
const droppedWhenEmpty: Record<string, string[]> = {
  Configuration: inRunSpec,
  CloudResource: inRunSpec,
  Revision: [
    ...inRunSpec.map((path) => `configuration.${path}`),
    "inputs",
    "inputs.*.key",
    "dependencies",
    "dependencies.*.context.cloud",
    "plan.categories",
    "plan.changeLog",
  ],
};

/** The object after it has been decoded into Terranetes's Go structs and encoded again. */
export function encodedByGo(object: any): any {
  const copy = structuredClone(object);
  for (const path of droppedWhenEmpty[object.kind] ?? []) dropIfEmpty(copy.spec, path.split("."));
  return copy;
}

function dropIfEmpty(parent: any, [step, ...rest]: string[]) {
  if (!parent) return;
  if (step === "*") for (const item of parent) dropIfEmpty(item, rest);
  else if (rest.length > 0) dropIfEmpty(parent[step!], rest);
  else if (parent[step!] === false || parent[step!]?.length === 0) delete parent[step!];
}

/** The Configuration that Terranetes makes from a CloudResource. */
export function configurationFrom(order: any, revision: any): any {
  const [{ name, namespace, uid, annotations }, own] = [order.metadata, structuredClone(order.spec)];
  const { configuration: template, inputs = [] } = structuredClone(revision.spec);
  const settings: [string, unknown][] = [
    ...inputs.filter((input: any) => input.default).map((input: any) => [input.key, input.default.value]),
    ...Object.entries(own.variables ?? {}),
  ];
  const variables = template.variables ?? {};
  for (const [key, value] of settings) setAt(variables, key.split("."), value);
  return {
    apiVersion: order.apiVersion,
    kind: "Configuration",
    metadata: {
      generateName: `${name}-`,
      namespace,
      annotations,
      labels: {
        "terraform.appvia.io/plan": own.plan.name,
        "terraform.appvia.io/revision": own.plan.revision,
        "terraform.appvia.io/revision-name": revision.metadata.name,
        "terraform.appvia.io/cloud-resource-name": name,
      },
      ownerReferences: [{ apiVersion: order.apiVersion, kind: "CloudResource", name, uid }],
    },
    spec: {
      module: template.module,
      auth: own.auth ?? template.auth,
      providerRef: own.providerRef ?? template.providerRef,
      writeConnectionSecretToRef: own.writeConnectionSecretToRef ?? template.writeConnectionSecretToRef,
      enableAutoApproval: own.enableAutoApproval,
      enableDriftDetection: own.enableDriftDetection,
      terraformVersion: own.terraformVersion,
      valueFrom: [...(template.valueFrom ?? []), ...(own.valueFrom ?? [])],
      variables: settings.length > 0 ? variables : template.variables,
    },
  };
}

function setAt(parent: any, [step, ...rest]: string[], value: unknown) {
  if (rest.length === 0) parent[step!] = value;
  else setAt(parent[step!]?.constructor === Object ? parent[step!] : (parent[step!] = {}), rest, value);
}
