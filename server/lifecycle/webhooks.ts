import type { FastifyInstance } from "fastify";
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Server } from "node:https";
import type { KeyPair } from "../../certs/x509.ts";
import type { BundleTarget } from "../../certs/bundles.ts";
import { fileSource } from "../../certs/file-source.ts";
import { CertificateKeeper, type CertificateSource } from "../../certs/keeper.ts";
import { secretSource } from "../../certs/secret-source.ts";
import { declaredRules } from "../../runtime/operator/operator.ts";
import { objectNames } from "../../runtime/operator/options.ts";
import { looksUpCallers, publishesBundle } from "../../runtime/operator/rbac.ts";
import {
  clientConfigOf,
  conversionPath,
  webhookConfigurations,
} from "../../runtime/operator/webhook-configurations.ts";
import { Claims } from "../../runtime/uniqueness/claims.ts";
import { KeyReservations } from "../../runtime/uniqueness/key-reservations.ts";
import { Lookups } from "../../runtime/lookups/lookups.ts";
import { RecentClaims } from "../../runtime/uniqueness/recent-claims.ts";
import type { Authorizer } from "../../runtime/admission/requester.ts";
import { Reviewer } from "../reviewer.ts";
import { sameJson } from "../../runtime/base/json.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { defineWatcher } from "../../runtime/cache/object-watcher.ts";
import { isAllowed } from "../../runtime/client/access-review.ts";
import { needsConversion } from "../../runtime/kube/crd.ts";
import { resourceName } from "../../runtime/kube/kind.ts";
import { operatorLabel } from "../../runtime/kube/object.ts";
import { Crd, hostOf, Lease, type WebhookConfiguration } from "../../runtime/kube/system-kinds.ts";
import type { OperatorContext } from "./operator-context.ts";
import { pendingWebhooks } from "./pending-webhooks.ts";
import { looksDeclared, registerWebhooks } from "./register-webhooks.ts";
import { LiveSettings } from "./settings.ts";
import { webhookApp } from "../app.ts";
import { checkCertificate, type CallerCheck } from "../callers.ts";
import { addRoutes } from "../routes.ts";
import { checkNotTenantPod } from "../tenant-pods.ts";

/** The admission and conversion side of a running operator. */
export class Webhooks {
  readonly app: FastifyInstance;
  readonly keeper: CertificateKeeper;
  readonly claims: Claims;
  readonly settings: LiveSettings;
  readonly #parts: OperatorContext;
  readonly #lookups: Lookups;
  readonly #recentClaims = new RecentClaims();

  /** Gets the certificate and the settings, without which no verdict may be given. */
  static async prepare(parts: OperatorContext): Promise<Webhooks> {
    const { assembly, options, log, events, metrics } = parts;
    const settings = new LiveSettings();
    const name = objectNames(assembly, options).settings;
    const rules = declaredRules(assembly);
    const watchers =
      name && rules.length > 0
        ? [settings.watcher(name, rules, { operator: assembly.name, log, events, metrics })]
        : [];
    const [source] = await Promise.all([certificateSource(parts), parts.watch(watchers)]);
    return new Webhooks(parts, source, settings);
  }

  private constructor(parts: OperatorContext, source: CertificateSource, settings: LiveSettings) {
    const { assembly, options, clients, caches, log, metrics } = parts;
    const { modeOf } = settings;
    this.#parts = parts;
    this.settings = settings;
    this.#lookups = new Lookups(clients, caches, metrics);
    this.claims = new Claims(clients.admission, { operator: assembly.name, namespace: assembly.namespace, log });
    const keys = new KeyReservations(this.claims, this.#recentClaims, log);
    const authorize: Authorizer = (user, access) => isAllowed(clients.admission, user, access);
    const reviewer = new Reviewer({
      operator: assembly.name,
      lookups: this.#lookups,
      keys,
      authorize,
      modeOf,
      log,
      metrics,
    });
    const ca = options.clientCa && readClientCa(options.clientCa);
    this.app = webhookApp({
      tls: { ...source.first.leaf, ca },
      checkCaller: callerCheck(parts),
      maxInFlight: options.maxInFlight,
      stopping: parts.stopping.signal,
      log,
      metrics,
    });
    addRoutes(this.app, assembly, reviewer);
    const serve = (leaf: KeyPair): void => (this.app.server as Server).setSecureContext({ ...leaf, ca });
    const targets = bundleTargets(parts);
    this.keeper = new CertificateKeeper({ client: clients.housekeeping, source, targets, serve, log, metrics });
  }

  /** Tells the API server to call us, and starts the caches. The listener must be up, and the CRDs must exist. */
  async activate(): Promise<void> {
    const { assembly, options, clients, stopping, closing } = this.#parts;
    const configurations = options.enableWebhooksRegistration ? webhookConfigurations(assembly, options) : [];
    // After the start we write a configuration again only if it is deleted. Otherwise old and new replicas would keep
    // overwriting each other during an upgrade.
    const restorers = await Promise.all(
      configurations.map(async (configuration) => {
        const register = (): Promise<void> =>
          registerWebhooks(clients.housekeeping, configuration, this.keeper.current.bundle);
        await register();
        return defineWatcher(configuration.kind, {
          name: assembly.name,
          parse() {},
          onChange() {},
          // An uninstall deletes the configuration while the replicas drain, and it must stay deleted.
          onAbsent: () => (stopping.signal.aborted ? undefined : register()),
        });
      }),
    );
    const pending = webhookConfigurations(assembly, options).map(({ kind }) => pendingWebhooks(this.#parts, kind));
    await this.keeper.sync();
    // The API server learns of a new caBundle through a watch. Opening our own watches first gives it time to do so
    // before we report ready.
    await Promise.all([
      this.#parts.watch([...restorers, ...pending, ...this.keeper.watchers(closing)]),
      this.#watchClaims(),
    ]);
    void this.keeper.run(closing);
    this.#openCaches();
  }

  // This comes before the other caches, so that their first lists hold the write of every claim that it never saw.
  async #watchClaims(): Promise<void> {
    const { assembly, options, caches } = this.#parts;
    if (options.lookups !== "cached" || assembly.handlers.every(({ plan }) => plan.unique.length === 0)) return;
    const cache = caches.open({ kind: Lease, ...this.claims.scope });
    this.#recentClaims.follow(cache);
    await cache.settled;
  }

  #openCaches(): void {
    const { assembly, options, caches } = this.#parts;
    for (const { kind, plan } of assembly.handlers) {
      if (plan.unique.length > 0) caches.open(kind).subscribe((change) => this.claims.observe(kind, change));
      if (options.lookups === "cached") for (const source of plan.reads) this.#lookups.use(caches.open(source));
    }
  }
}

function callerCheck({ assembly, options, clients }: OperatorContext): CallerCheck | undefined {
  if (!looksUpCallers(options)) return options.clientCa ? checkCertificate : undefined;
  return checkNotTenantPod(clients.callers, options.trustedNamespaces ?? ["kube-system", assembly.namespace]);
}

function readClientCa(path: string): string {
  try {
    const text = readFileSync(path, "utf8");
    // Node takes any text for a CA, and would then refuse every caller.
    if (new X509Certificate(text).ca) return text;
    throw new Error("its first certificate is no CA's");
  } catch (cause) {
    throw new Error(`--client-ca must name a file of PEM certificates: ${messageOf(cause)}`, { cause });
  }
}

function certificateSource({ assembly, options, clients, log }: OperatorContext): Promise<CertificateSource> {
  const { tlsDir: dir, caRotationPauseMs: rotationPauseMs } = options;
  const hosts = [hostOf(clientConfigOf(assembly, options, ""))];
  // If something else registers the webhooks, it may give them a host name that we do not know.
  const knownHosts = options.enableWebhooksRegistration ? hosts : [];
  if (dir) return fileSource({ ...options, dir, hosts: knownHosts, publish: publishesBundle(options) }, log);
  const ref = { namespace: assembly.namespace, name: objectNames(assembly, options).certificateSecret };
  return secretSource(clients.housekeeping, { ref, operator: assembly.name, hosts, rotationPauseMs }, log);
}

function bundleTargets({ assembly, options }: OperatorContext): BundleTarget[] {
  const configurations = webhookConfigurations(assembly, options).map(
    ({ kind }): BundleTarget<WebhookConfiguration> => ({
      kind,
      name: assembly.name,
      clientConfigs: ({ webhooks = [] }) => webhooks.filter(looksDeclared).map(({ clientConfig }) => clientConfig),
    }),
  );
  const converter = clientConfigOf(assembly, options, conversionPath);
  const crds = assembly.kinds.filter(needsConversion).map((kind): BundleTarget<Crd> => ({
    kind: Crd,
    name: resourceName(kind),
    clientConfigs({ metadata, spec }) {
      const config = spec.conversion?.webhook?.clientConfig;
      // We leave the caBundle alone on a CRD that we did not install and whose conversion webhook is not ours.
      const isOurs =
        metadata.labels?.[operatorLabel] === assembly.name || sameJson({ ...config, caBundle: undefined }, converter);
      return config && isOurs ? [config] : [];
    },
  }));
  return [...configurations, ...crds];
}
