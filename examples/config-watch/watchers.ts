import { defineWatcher, kinds, type Kind, type KubeObject, type Logger, type Watcher } from "kube-gatehouse";
import { parseBrokerConfig, type BrokerConfig } from "./broker-config.ts";
import { parseObservability, type Observability } from "./observability.ts";

/** Called one after another, with the same value. */
type Callbacks<Value> = readonly ((value: Value) => void | Promise<void>)[];

/** Follows one key of a Secret in the operator's namespace. */
export function watchBroker(name: string, key: string, log: Logger, callbacks: Callbacks<BrokerConfig>): Watcher {
  return keepLastGood(kinds.Secret, name, log, callbacks, ({ data = {} }) => {
    if (!Object.hasOwn(data, key)) throw new Error(`the Secret has no key ${key}`);
    if (data[key]) return parseBrokerConfig(Buffer.from(data[key], "base64").toString());
    log.debug({ name, key }, "the broker configuration is empty");
    return undefined;
  });
}

/** Follows a ConfigMap in the operator's namespace. */
export function watchObservability(name: string, log: Logger, callbacks: Callbacks<Observability>): Watcher {
  return keepLastGood(kinds.ConfigMap, name, log, callbacks, ({ data }) => parseObservability(data));
}

function keepLastGood<T extends KubeObject, Value>(
  kind: Kind<T>,
  name: string,
  log: Logger,
  callbacks: Callbacks<Value>,
  parse: (object: T) => Value | undefined,
): Watcher {
  let hasExisted = false;
  return defineWatcher(kind, {
    name,
    parse(object) {
      hasExisted = true;
      return parse(object);
    },
    async onChange(value) {
      if (value !== undefined) for (const callback of callbacks) await callback(value);
    },
    onAbsent() {
      if (hasExisted) log.error({ kind: kind.kind, name }, "deleted; the last good value stays in force");
    },
  });
}
