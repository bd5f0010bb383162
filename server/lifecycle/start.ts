import { loadCredentials, type Credentials } from "../../runtime/client/credentials.ts";
import { assemble, type Assembly, type Flags, type Operator } from "../../runtime/operator/operator.ts";
import { enabledParts, withDefaults, type Options, type StartOptions } from "../../runtime/operator/options.ts";
import { createLogger } from "../../runtime/telemetry/logger.ts";
import { MetricsRegistry } from "../../runtime/telemetry/metrics.ts";
import { OperatorContext } from "./operator-context.ts";

/** A running operator. */
export interface RunningOperator {
  /** The ports that it listens on. One that is turned off is absent. */
  readonly ports: { readonly webhooks?: number; readonly health?: number; readonly metrics?: number };
  /**
   * Fails readiness, drains, stops the controllers and releases the Lease. Calling it again waits for the same stop.
   */
  stop(): Promise<void>;
}

/**
 * Starts an operator in this process, and resolves once it is serving. It reads no environment variable except the two
 * that give a Pod its API server, handles no signal and keeps no global state. If it rejects, nothing is left running.
 * @example
 * const running = await start({ name: "acme-backups", handlers: [backups] }, { kubeconfig });
 * await running.stop();
 */
export function start<F extends Flags>(
  operator: Operator<F>,
  given: StartOptions<NoInfer<F>> = {},
): Promise<RunningOperator> {
  return startUnless(new AbortController().signal, operator, given);
}

/** Gives the credentials to serve with, once the operator's declarations are known. */
export type Connect = (assembly: Assembly, options: Options) => Promise<Credentials>;

/** Like `start`, but if `abandon` aborts first, it cancels its calls and rejects. */
export async function startUnless<F extends Flags>(
  abandon: AbortSignal,
  operator: Operator<F>,
  given: StartOptions<NoInfer<F>>,
  connect: Connect = (_assembly, { kubeconfig }) => loadCredentials(kubeconfig),
): Promise<RunningOperator> {
  const options = withDefaults(given);
  const log = options.log ?? createLogger(options.logLevel);
  const metrics = new MetricsRegistry();
  const assembly = enabledParts(
    assemble(operator, { flags: given.flags, namespace: options.namespace, log, metrics }),
    options,
  );
  const credentials = await connect(assembly, options);
  // Commands that serve nothing, such as check, start sooner without Fastify.
  const { Service } = await import("./service.ts");
  const parts = new OperatorContext(credentials, { assembly, options, log, metrics });
  const service = new Service(parts);
  const cancelCalls = (): void => void parts.close();
  abandon.addEventListener("abort", cancelCalls);
  try {
    abandon.throwIfAborted();
    await service.start(abandon);
  } catch (error) {
    await service.stop();
    throw error;
  } finally {
    abandon.removeEventListener("abort", cancelCalls);
  }
  return { ports: service.ports, stop: () => service.stop() };
}
