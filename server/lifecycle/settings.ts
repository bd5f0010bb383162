import { defaultSettings, modeUnder, parseSettings, type Settings } from "../../runtime/operator/settings.ts";
import type { Mode } from "../../runtime/admission/context.ts";
import type { RuleInfo } from "../../runtime/admission/rule.ts";
import { messageOf } from "../../runtime/base/text.ts";
import { defineWatcher, type Watcher } from "../../runtime/cache/object-watcher.ts";
import { kinds } from "../../runtime/kube/builtin-kinds.ts";
import type { EventRecorder } from "../../runtime/reconcile/events.ts";
import type { Logger } from "../../runtime/telemetry/logger.ts";
import type { Metrics } from "../../runtime/telemetry/metrics.ts";

/** The settings in force, kept in step with one ConfigMap. */
export class LiveSettings {
  #settings = defaultSettings;

  readonly modeOf = (rule: RuleInfo): Mode => modeUnder(this.#settings, rule);

  get current(): Settings {
    return this.#settings;
  }

  watcher(
    name: string,
    known: readonly RuleInfo[],
    { operator, log, events, metrics }: { operator: string; log: Logger; events: EventRecorder; metrics: Metrics },
  ): Watcher {
    const startingLevel = log.level;
    const valid = metrics.gauge({
      name: "gatehouse_settings_valid",
      help: "0 while the settings ConfigMap is being ignored.",
    });
    const use = (settings: Settings): void => {
      const isNews = settings !== this.#settings;
      this.#settings = settings;
      log.level = settings.logLevel ?? startingLevel;
      valid.set(1);
      if (isNews) log.info({ mode: settings.mode, rules: Object.fromEntries(settings.rules) }, "settings applied");
    };
    valid.set(1);
    return defineWatcher(kinds.ConfigMap, {
      name,
      parse: ({ data = {} }) => parseSettings(data, known),
      onChange: use,
      onAbsent: () => use(defaultSettings),
      onInvalid(error, configMap) {
        valid.set(0);
        const message = `Keeping the last good settings: ${messageOf(error)}`;
        events.record(operator, configMap, { type: "Warning", reason: "InvalidSettings", message });
      },
    });
  }
}
