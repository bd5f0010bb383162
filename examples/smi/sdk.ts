import {
  defineController,
  start,
  type Controller,
  type Kind,
  type KubeObject,
  type ObjectOf,
  type Operator,
  type PassContext,
  type ReconcileResult,
  type RunningOperator,
  type StartOptions,
} from "kube-gatehouse";
import { HTTPRouteGroup, TCPRoute, UDPRoute } from "./routes.ts";
import { TrafficSplit } from "./traffic-split.ts";
import { TrafficTarget } from "./traffic-target.ts";

export const smiKinds = { TrafficTarget, TrafficSplit, HTTPRouteGroup, TCPRoute, UDPRoute };

type Callback<T> = (object: T, context: PassContext) => ReconcileResult | Promise<ReconcileResult>;

/** `upsertTrafficSplit`, `deleteTrafficSplit` and so on. Each may be called more than once for the same change. */
export type Callbacks = {
  [Name in keyof typeof smiKinds as `${"upsert" | "delete"}${Name}`]?: Callback<ObjectOf<(typeof smiKinds)[Name]>>;
};

/** What a service mesh builds on: it registers callbacks, and this keeps the CRDs, conversion and finalizers. */
export class SmiController {
  /** For `runCli`. */
  readonly operator: Operator;
  #callbacks: Callbacks = {};
  #running: Promise<RunningOperator> | undefined;

  constructor(checks: Pick<Operator, "healthChecks" | "readyChecks"> = {}) {
    this.operator = {
      name: "smi-controller",
      description: "Serves the Service Mesh Interface kinds in all their versions",
      devHints: ["kubectl apply -f examples/smi/split.yaml", "kubectl get trafficsplits -o yaml"],
      controllers: Object.values<Kind>(smiKinds).map((kind) => this.#controllerOf(kind)),
      ...checks,
    };
  }

  /** Replaces all the callbacks, also while running. */
  register(callbacks: Callbacks): void {
    this.#callbacks = callbacks;
  }

  /** Resolves once it is serving. */
  async start(options?: StartOptions): Promise<void> {
    if (this.#running) throw new Error("this SMI controller has already been started");
    await (this.#running = start(this.operator, options));
  }

  /** Drains and closes the listeners. Safe before `start`, during it, and twice. */
  async stop(): Promise<void> {
    const running = await this.#running?.catch(() => undefined);
    await running?.stop();
  }

  #controllerOf(kind: Kind): Controller {
    const name = kind.kind.toLowerCase();
    const call =
      (verb: "upsert" | "delete"): Callback<KubeObject> =>
      (object, context) => {
        const callback = this.#callbacks[`${verb}${kind.kind}` as keyof Callbacks] as Callback<KubeObject> | undefined;
        if (callback) return callback.call(this.#callbacks, object, context);
        context.log.info(`no ${verb}${kind.kind} callback is registered`);
      };
    const finalizer = { name: `${name}.finalizers.smi-controller`, cleanUp: call("delete") };
    return defineController(kind, { name, finalizer, reconcile: call("upsert") });
  }
}
