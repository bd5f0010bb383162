import { sameJson } from "../../runtime/base/json.ts";
import { nameList } from "../../runtime/base/text.ts";
import { backoffDelay, pause } from "../../runtime/base/timing.ts";
import { tolerate } from "../../runtime/client/api-error.ts";
import type { Client } from "../../runtime/client/client.ts";
import { hasCondition } from "../../runtime/kube/condition.ts";
import { operatorLabel } from "../../runtime/kube/object.ts";
import type { OpenApiSchema } from "../../runtime/kube/schema.ts";
import { Crd } from "../../runtime/kube/system-kinds.ts";
import type { Logger } from "../../runtime/telemetry/logger.ts";

const establishMs = 30_000;
const lookAgain = { baseMs: 20, maxMs: 250 };

/**
 * Resolves once the CRD is established. With `register`, creates it, or updates it if we made it and no field is lost.
 */
export async function ensureCrd(
  client: Client,
  declared: Crd,
  register: boolean,
  log: Logger,
  isOptional = false,
): Promise<void> {
  const { name, labels } = declared.metadata;
  const command = `"${labels?.[operatorLabel]} manifests crds"`;
  const version = declared.spec.versions.find(({ storage }) => storage)?.name;
  let mayWrite = register;
  const began = performance.now();
  for (let looks = 1; performance.now() - began < establishMs; await pause(backoffDelay(looks++, lookAgain))) {
    let stored = await client.get(Crd, { name });
    if (!stored && !register) {
      if (isOptional) return log.info({ crd: name }, "working without a CRD that is not installed");
      throw new Error(`CRD ${name} is not installed: apply the output of ${command}, or pass --register-crds`);
    }
    if (mayWrite) {
      const write = stored ? updateIfOurs(client, stored, declared, log) : client.create(Crd, declared);
      stored = await write.catch(tolerate("AlreadyExists", "Conflict"));
      mayWrite = stored === undefined;
    }
    // If the CRD did not serve our version, the operator would become ready and yet never see an object.
    if (stored && !stored.spec.versions.some((each) => each.name === version && each.served)) {
      throw new Error(`CRD ${name} does not serve ${version}: upgrade it, or compare it with ${command}`);
    }
    if (stored && hasCondition(stored, "Established")) return;
  }
  throw new Error(`CRD ${name} was not established in ${establishMs / 1000} s: see kubectl describe crd ${name}`);
}

async function updateIfOurs(client: Client, stored: Crd, declared: Crd, log: Logger): Promise<Crd> {
  const crd = stored.metadata.name;
  if (stored.metadata.labels?.[operatorLabel] !== declared.metadata.labels?.[operatorLabel]) {
    log.info({ crd }, "using a CRD that something else installed, as it is");
    return stored;
  }
  // An existing caBundle is kept, since only the certificate keeper knows when it is safe to change.
  const [old, next] = [stored, declared].map(({ spec }) => spec.conversion?.webhook?.clientConfig);
  if (old?.caBundle && next) next.caBundle = old.caBundle;
  if (sameJson(stored.spec, declared.spec)) return stored;
  const declaredFields = new Set(fieldsOf(declared));
  const lost = fieldsOf(stored).filter((field) => !declaredFields.has(field));
  if (lost.length === 0) return client.update(Crd, { ...stored, spec: declared.spec });
  log.warn({ crd, fields: nameList(lost) }, "not updating a CRD: stored objects would lose fields");
  return stored;
}

function fieldsOf({ spec }: Crd): string[] {
  const below = (path: string, schema: OpenApiSchema = {}): string[] => [
    path,
    ...(schema["x-kubernetes-preserve-unknown-fields"] ? [`${path}.(any)`] : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, field]) => below(`${path}.${key}`, field)),
    ...[schema.items, schema.additionalProperties].flatMap((each) => (each ? below(`${path}[]`, each) : [])),
  ];
  return spec.versions.flatMap(({ name, schema }) => below(name, schema?.openAPIV3Schema as OpenApiSchema));
}
