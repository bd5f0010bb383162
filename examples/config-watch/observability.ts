/** Each zap level, and the nearest level of the library's logger. */
export const logLevels = {
  debug: "debug",
  info: "info",
  warn: "warn",
  error: "error",
  dpanic: "fatal",
  panic: "fatal",
  fatal: "fatal",
} as const;

export interface Observability {
  logger: { level: keyof typeof logLevels; [setting: string]: unknown };
  metrics: { backend: string; reportingPeriodSeconds: number; prometheusPort: number; openCensusAddress: string };
}

/** Reads a ConfigMap's data over the defaults. One bad key rejects all of it. */
export function parseObservability(data: Record<string, string> = {}): Observability {
  const integer = (key: string): number => {
    const text = data[key] ?? "0";
    if (/^[+-]?\d+$/.test(text) && Number.isSafeInteger(Number(text))) return Number(text);
    throw new Error(`${key} must be a decimal integer, not ${JSON.stringify(text)}`);
  };
  return {
    logger: parseLogger(data["zap-logger-config"] ?? "{}"),
    metrics: {
      backend: data["metrics.backend-destination"] ?? "",
      reportingPeriodSeconds: integer("metrics.reporting-period-seconds"),
      prometheusPort: integer("metrics.prometheus-port"),
      openCensusAddress: data["metrics.opencensus-address"] ?? "",
    },
  };
}

function parseLogger(json: string): Observability["logger"] {
  let given: unknown;
  try {
    given = JSON.parse(json);
  } catch (cause) {
    throw new Error("zap-logger-config is not valid JSON", { cause });
  }
  if (typeof given !== "object" || Array.isArray(given)) throw new Error("zap-logger-config must be a JSON object");
  const logger = { level: "info", encoding: "json", outputPaths: ["stderr"], ...given };
  const levels = Object.keys(logLevels);
  if (levels.includes(logger.level)) return logger as Observability["logger"];
  throw new Error(`zap-logger-config has the level ${JSON.stringify(logger.level)}: use ${levels.join(", ")}`);
}
