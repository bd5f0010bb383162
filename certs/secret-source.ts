import { defineWatcher, type Watcher } from "../runtime/cache/object-watcher.ts";
import { tolerate } from "../runtime/client/api-error.ts";
import type { Client } from "../runtime/client/client.ts";
import { kinds } from "../runtime/kube/builtin-kinds.ts";
import type { ObjectOf } from "../runtime/kube/kind.ts";
import { operatorLabel } from "../runtime/kube/object.ts";
import type { Logger } from "../runtime/telemetry/logger.ts";
import type { Bundles } from "./bundles.ts";
import { issueCa, issueLeaf } from "./issue.ts";
import {
  bundleOf,
  fromSecretData,
  isUsableCa,
  nextStep,
  toSecretData,
  type Step,
  type TrustState,
} from "./rotation.ts";
import type { Certificates, CertificateSource } from "./source.ts";
import { certificateOf, hostsOf, trusts } from "./x509.ts";

type Secret = ObjectOf<typeof kinds.Secret>;

export interface SecretSourceOptions {
  operator: string;
  namespace: string;
  name: string;
  hosts: readonly string[];
  /** How long to wait after each step of a CA rotation, so that every API server and replica sees it. */
  rotationPauseMs: number;
  log: Logger;
}

const rotateAnnotation = "kube-gatehouse/rotate";
const maxSteps = 10;

/**
 * A CA and leaf kept in one Secret that all replicas share. Any replica may take the next step of a renewal or
 * rotation.
 */
export class SecretSource implements CertificateSource {
  readonly pollMs: number;
  readonly #client: Client;
  readonly #options: SecretSourceOptions;
  #lastGood: TrustState | undefined;
  #lastRequest: string | undefined;
  #published: { rotationState: string; since: number } | undefined;

  constructor(client: Client, options: SecretSourceOptions) {
    this.#client = client;
    this.#options = options;
    // Polling several times a pause lets a replica whose watch has stalled see each step of a rotation before the next.
    this.pollMs = Math.max(100, Math.min(30_000, options.rotationPauseMs / 4));
  }

  async open(): Promise<Certificates> {
    for (let attempt = 0; attempt < maxSteps; attempt++) {
      const state = await this.#advance([]);
      if (state) return { leaf: state.leaf, bundle: bundleOf(state) };
    }
    throw new Error(`Secret ${this.#options.name} keeps changing: something else may be managing it`);
  }

  async sync(bundles: Bundles, serve: (certificates: Certificates) => void): Promise<"trusted" | "again"> {
    const state = await this.#advance(bundles.all);
    if (!state) return "again";
    const bundle = bundleOf(state);
    if (bundles.all.every((stored) => trusts(stored, state.leaf.cert))) serve({ leaf: state.leaf, bundle });
    const written = await bundles.write(() => bundle);
    if (written.length > 0) {
      this.#options.log.info({ targets: written }, "publishing the CA bundle");
      this.#published = undefined;
      return "again";
    }
    const rotationState = rotationStateOf(state);
    if (this.#published?.rotationState !== rotationState) this.#published = { rotationState, since: performance.now() };
    return "trusted";
  }

  watch(changed: () => void): Watcher[] {
    const { name, namespace } = this.#options;
    return [defineWatcher(kinds.Secret, { name, namespace, parse: () => {}, onChange: changed, onAbsent: changed })];
  }

  /** Stores the next step and returns nothing, or returns the stored state if it needs no change. */
  async #advance(bundles: readonly string[]): Promise<TrustState | undefined> {
    const { namespace, name, hosts, log } = this.#options;
    const secret = await this.#client.get(kinds.Secret, { namespace, name });
    const state = fromSecretData(secret?.data);
    const now = Date.now();
    const requested = secret?.metadata.annotations?.[rotateAnnotation];
    this.#warnOfUnknownRequest(requested);
    const step = nextStep(state, { now, hosts, requested, settled: this.#hasSettled(state, bundles) });
    if (!step) return (this.#lastGood = state);
    // If the Secret is lost, a new CA would fail calls until every replica had caught up. So we store the certificates
    // that we last read and ask for a rotation, which also ends with new keys but fails no call.
    const restored =
      step === "create" && this.#lastGood && isUsableCa(this.#lastGood.ca, now) ? this.#lastGood : undefined;
    const fulfilsRequest = (requested === "leaf" && step === "renew-leaf") || step === "add-ca" || step === "create";
    const request = restored ? "ca" : fulfilsRequest ? undefined : requested;
    if (await this.#store(secret, restored ?? (await this.#stateAfter(step, state, now)), request)) {
      log.info({ secret: name, step: restored ? "restore" : step }, "updated the certificate Secret");
    }
    return undefined;
  }

  #warnOfUnknownRequest(requested: string | undefined): void {
    const isUnknown = requested !== undefined && requested !== "leaf" && requested !== "ca";
    if (isUnknown && requested !== this.#lastRequest)
      this.#options.log.warn({ value: requested }, `ignoring the ${rotateAnnotation} annotation: use leaf or ca`);
    this.#lastRequest = requested;
  }

  #hasSettled(state: TrustState, bundles: readonly string[]): boolean {
    const published = this.#published;
    if (published?.rotationState !== rotationStateOf(state) || bundles.some((bundle) => bundle !== bundleOf(state)))
      return false;
    return performance.now() - published.since >= this.#options.rotationPauseMs;
  }

  async #stateAfter(step: Step, state: TrustState, now: number): Promise<TrustState> {
    const { operator } = this.#options;
    // A new leaf keeps the old leaf's host names. Otherwise two replicas with different addresses would each keep
    // reissuing it.
    const oldLeaf = certificateOf(state.leaf);
    const hosts = [...new Set([...this.#options.hosts, ...(oldLeaf ? hostsOf(oldLeaf) : [])])];
    if (step === "renew-leaf") return { ...state, leaf: await issueLeaf(state.ca, hosts, now) };
    if (step === "add-ca") return { ...state, nextCa: await issueCa(operator, now) };
    if (step === "drop-ca") return { ca: state.ca, leaf: state.leaf };
    const isSwitch = step === "switch-leaf" && state.nextCa;
    const ca = isSwitch || (await issueCa(operator, now));
    return { ca, leaf: await issueLeaf(ca, hosts, now), previousCa: isSwitch ? state.ca.cert : undefined };
  }

  /** Writes the Secret. Resolves to false if another replica has written it since we read it. */
  async #store(secret: Secret | undefined, state: TrustState, request: string | undefined): Promise<boolean> {
    const { operator, namespace, name } = this.#options;
    const base = secret ?? {
      type: "kubernetes.io/tls",
      metadata: { namespace, name, labels: { [operatorLabel]: operator } },
    };
    const { [rotateAnnotation]: _old, ...annotations } = secret?.metadata.annotations ?? {};
    if (request) annotations[rotateAnnotation] = request;
    const next = { ...base, metadata: { ...base.metadata, annotations }, data: toSecretData(state) };
    const write = secret ? this.#client.update(kinds.Secret, next) : this.#client.create(kinds.Secret, next);
    return (await write.catch(tolerate("Conflict", "AlreadyExists"))) !== undefined;
  }
}

function rotationStateOf(state: TrustState): string {
  return bundleOf(state) + state.ca.cert;
}
