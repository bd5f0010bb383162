import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseBrokerConfig } from "../../examples/config-watch/broker-config.ts";
import { parseObservability } from "../../examples/config-watch/observability.ts";

const trigger = (yaml: string) => `triggers: {t: ${yaml}}`;
const withUrl = (url: string) => JSON.stringify({ triggers: { t: { target: { url } } } });

describe("the broker configuration", () => {
  const nested = { all: [{ exact: { type: "a" } }, { not: { any: [{ prefix: { s1: "b" } }] } }] };
  const full = {
    ingest: { user: "u", password: "p" },
    triggers: {
      t: {
        filters: [nested],
        target: { url: "http://sink" },
        deliveryOptions: { retry: -1, backoffPolicy: "any", backoffDelay: "PT1S", deadLetterURL: "/dead" },
        bounds: { byId: { start: "1", end: "2" }, byDate: { start: "x" } },
      },
    },
  };

  test.each([
    ["everything, as JSON", JSON.stringify(full), full],
    ["only a comment", " # nothing\n", { triggers: {} }],
    ["unknown fields and nulls", "other: 1\ningest:\ntriggers:\n  t:\n", { triggers: { t: { target: {} } } }],
    [
      "the deprecated delivery options",
      trigger("{target: {deliveryOptions: {retry: 1}}}"),
      { triggers: { t: { target: {}, deliveryOptions: { retry: 1 } } } },
    ],
    [
      "the trigger's delivery options in place of the deprecated ones",
      trigger("{target: {deliveryOptions: {retry: 1}}, deliveryOptions: {backoffPolicy: linear}}"),
      { triggers: { t: { target: {}, deliveryOptions: { backoffPolicy: "linear" } } } },
    ],
  ])("reads %s", (_name, text, expected) => expect(parseBrokerConfig(text)).toEqual(expected));

  test.each(["", "sink", "../a?b=%20#c", "http://u:p@[::1]:80/x", "//host:", "urn:a:b"])("takes the URL %j", (url) => {
    expect(parseBrokerConfig(withUrl(url)).triggers["t"]?.target.url).toBe(url);
  });

  test.each([
    ["- a", "the configuration must be a map"],
    ["triggers: [a]", "triggers must be a map"],
    ["a: [", "not valid YAML or JSON at line 1 (BAD_INDENT)"],
    ["a: &a {b: *a}", "a YAML alias is undefined, circular or used too often"],
    [withUrl("http://host:port"), "triggers[t].target.url has a bad host or port"],
    [withUrl("/%zz"), "triggers[t].target.url has a bad percent-escape"],
    [withUrl("http://a\n"), "triggers[t].target.url has a control character"],
    [withUrl("://a"), "triggers[t].target.url has no scheme before its colon"],
    [trigger("{deliveryOptions: {retry: 2147483648}}"), "triggers[t].deliveryOptions.retry must be a 32-bit integer"],
    [trigger("{bounds: {byId: {end: 1}}}"), "triggers[t].bounds.byId.end must be a string"],
    [trigger("{filters: {}}"), "triggers[t].filters must be a list"],
    [
      trigger("{filters: [{not: {exact: {a: b}, suffix: {a: b}}}]}"),
      "triggers[t].filters[0].not may have only one of exact, suffix",
    ],
    [
      trigger("{filters: [{any: [{prefix: {Type: b}}]}]}"),
      "triggers[t].filters[0].any[0].prefix[Type] must be named with a lowercase letter, then letters and digits",
    ],
    [
      `ingest: {password: p}\n${trigger("{deliveryOptions: {deadLetterURL: '%'}}")}`,
      "ingest.user is required when there is a password; triggers[t].deliveryOptions.deadLetterURL has a bad percent-escape",
    ],
  ])("refuses %j", (text, message) => expect(() => parseBrokerConfig(text)).toThrow(new Error(message)));

  test("no error quotes the password, however the YAML around it is broken", () => {
    const noise = fc.string({ unit: fc.constantFrom(..."*&!|>'\"[]{}:,#%@? \n\t-".split("")), maxLength: 4 });
    let refused = 0;
    const staysSecret = fc.property(noise, noise, (before, after) => {
      try {
        parseBrokerConfig(`ingest:\n  password: ${before}hunter2${after}\n`);
      } catch (error) {
        refused++;
        expect(String(error)).not.toContain("hunter2");
      }
    });
    fc.assert(staysSecret, { seed: 6, numRuns: 1000 });
    expect(refused).toBeGreaterThan(500);
  });
});

describe("the observability configuration", () => {
  const logger = { level: "info", encoding: "json", outputPaths: ["stderr"] };

  test("has defaults", () => {
    const metrics = { backend: "", reportingPeriodSeconds: 0, prometheusPort: 0, openCensusAddress: "" };
    expect(parseObservability(undefined)).toEqual({ logger, metrics });
  });

  test("is laid over them", () => {
    const parsed = parseObservability({
      "zap-logger-config": '{"level": "dpanic"}',
      "metrics.backend-destination": "prometheus",
      "metrics.reporting-period-seconds": "-5",
      "metrics.prometheus-port": "099999",
      "metrics.opencensus-address": "collector:55678",
      other: "ignored",
    });
    expect(parsed).toEqual({
      logger: { ...logger, level: "dpanic" },
      metrics: {
        backend: "prometheus",
        reportingPeriodSeconds: -5,
        prometheusPort: 99999,
        openCensusAddress: "collector:55678",
      },
    });
  });

  test.each([
    ["zap-logger-config", "", "is not valid JSON"],
    ["zap-logger-config", "[]", "must be a JSON object"],
    ["zap-logger-config", '{"level": "toString"}', 'has the level "toString": use debug, info'],
    ["metrics.prometheus-port", "", "must be a decimal integer"],
    ["metrics.prometheus-port", "0x10", "must be a decimal integer"],
    ["metrics.reporting-period-seconds", "1.5", "must be a decimal integer"],
  ])("refuses %s: %j", (key, value, message) => {
    expect(() => parseObservability({ [key]: value })).toThrow(`${key} ${message}`);
  });
});
