import { defineWatcher } from "../runtime/cache/object-watcher.ts";
import { tolerate } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import { kinds } from "../runtime/kube/builtin-kinds.ts";
import { operatorLabel, type ObjectRef } from "../runtime/kube/object.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import { issueCa, issueLeaf } from "./issue.ts";
import type { CertificateSource } from "./keeper.ts";
import {
  bundleOf,
  fromSecretData,
  isUsableCa,
  nextStep,
  toSecretData,
  type Step,
  type TrustState,
} from "./rotation.ts";
import { certificateOf, hostsOf, trusts } from "./x509.ts";

interface SecretOptions {
  operator: string;
  ref: ObjectRef;
  hosts: readonly string[];
  /** How long to wait after each step of a CA rotation, so that every API server and replica sees it. */
  rotationPauseMs: number;
}

const rotateAnnotation = "kube-gatehouse/rotate";
const maxSteps = 10;

/** A CA and leaf in one Secret that all replicas share. Any replica may take the next step of a renewal or rotation. */
export async function secretSource(client: Client, options: SecretOptions, log: Logger): Promise<CertificateSource> {
  const { operator, ref, hosts, rotationPauseMs } = options;
  let lastGood: TrustState | undefined;
  let lastRequest: string | undefined;
  /** The stage of a rotation that is in every bundle, and since when. */
  let published: { stage: string; since: number } | undefined;
  const stageOf = (state: TrustState): string => bundleOf(state) + state.ca.cert;

  async function stateAfter(step: Step, state: TrustState, now: number): Promise<TrustState> {
    // A new leaf keeps the old leaf's host names. Otherwise two replicas with different addresses would each keep
    // reissuing it.
    const oldLeaf = certificateOf(state.leaf);
    const names = [...new Set([...hosts, ...(oldLeaf ? hostsOf(oldLeaf) : [])])];
    if (step === "renew-leaf") return { ...state, leaf: await issueLeaf(state.ca, names, now) };
    if (step === "add-ca") return { ...state, nextCa: await issueCa(operator, now) };
    if (step === "drop-ca") return { ca: state.ca, leaf: state.leaf };
    const isSwitch = step === "switch-leaf" && state.nextCa;
    const ca = isSwitch || (await issueCa(operator, now));
    return { ca, leaf: await issueLeaf(ca, names, now), previousCa: isSwitch ? state.ca.cert : undefined };
  }

  /** Stores the next step and returns nothing, or returns the stored state if it needs no change. */
  async function advance(bundles: readonly string[]): Promise<TrustState | undefined> {
    const secret = await client.get(kinds.Secret, ref);
    const [state, now] = [fromSecretData(secret?.data), Date.now()];
    const { [rotateAnnotation]: requested, ...annotations } = secret?.metadata.annotations ?? {};
    if (![undefined, "leaf", "ca", lastRequest].includes(requested)) {
      log.warn({ value: requested }, `ignoring the ${rotateAnnotation} annotation: use leaf or ca`);
    }
    lastRequest = requested;
    const settled =
      published?.stage === stageOf(state) &&
      bundles.every((bundle) => bundle === bundleOf(state)) &&
      performance.now() - published.since >= rotationPauseMs;
    const step = nextStep(state, { now, hosts, requested, settled });
    if (!step) return (lastGood = state);

    // If the Secret is lost, a new CA would fail calls until every replica had caught up. So we store the certificates
    // that we last read and ask for a rotation, which also ends with new keys but fails no call.
    const restored = step === "create" && lastGood && isUsableCa(lastGood.ca, now) ? lastGood : undefined;
    const fulfilsRequest = (requested === "leaf" && step === "renew-leaf") || step === "add-ca" || step === "create";
    const request = restored ? "ca" : fulfilsRequest ? undefined : requested;
    if (request) annotations[rotateAnnotation] = request;
    const base = secret ?? { type: "kubernetes.io/tls", metadata: { ...ref, labels: { [operatorLabel]: operator } } };
    const data = toSecretData(restored ?? (await stateAfter(step, state, now)));
    const next = { ...base, metadata: { ...base.metadata, annotations }, data };
    const write = secret ? client.update(kinds.Secret, next) : client.create(kinds.Secret, next);
    // Another replica may have written it since we read it.
    if (await write.catch(tolerate("Conflict", "AlreadyExists"))) {
      log.info({ secret: ref.name, step: restored ? "restore" : step }, "updated the certificate Secret");
    }
    return undefined;
  }

  for (let steps = 0; steps < maxSteps && !lastGood; steps++) await advance([]);
  if (!lastGood) throw new Error(`Secret ${ref.name} keeps changing: something else may be managing it`);
  return {
    first: { leaf: lastGood.leaf, bundle: bundleOf(lastGood) },
    // Polling several times a pause lets a replica whose watch has stalled see each step of a rotation before the next.
    pollMs: Math.max(100, Math.min(30_000, rotationPauseMs / 4)),
    watch: (changed) => [defineWatcher(kinds.Secret, { ...ref, parse() {}, onChange: changed, onAbsent: changed })],
    async sync(bundles, serve) {
      const state = await advance(bundles.all);
      if (!state) return "again";
      const bundle = bundleOf(state);
      if (bundles.all.every((stored) => trusts(stored, state.leaf.cert))) serve({ leaf: state.leaf, bundle });
      const written = await bundles.write(() => bundle);
      if (written.length > 0) {
        log.info({ targets: written }, "publishing the CA bundle");
        published = undefined;
        return "again";
      }
      if (published?.stage !== stageOf(state)) published = { stage: stageOf(state), since: performance.now() };
      return "trusted";
    },
  };
}
