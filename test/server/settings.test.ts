import fc from "fast-check";
import { expect, test } from "vitest";
import { modeUnder, parseSettings } from "../../runtime/operator/settings.ts";

const known = [
  { id: "backup/claim", description: "" },
  { id: "backup/size", description: "" },
  { id: "backup/pattern", description: "", alwaysEnforced: true },
];

test.each<[Record<string, string>, object]>([
  [{}, {}],
  [{ mode: "warn" }, { mode: "warn" }],
  [{ mode: "off\n" }, { mode: "off" }],
  [{ logLevel: "debug" }, { logLevel: "debug" }],
  [{ rules: " \n" }, {}],
  [{ rules: "# none for now\n" }, {}],
  [{ rules: "backup/claim: off" }, { rules: { "backup/claim": "off" } }],
  [{ rules: '{"backup/claim": "warn"}' }, { rules: { "backup/claim": "warn" } }],
  [{ rules: "backup/pattern: deny" }, { rules: { "backup/pattern": "deny" } }],
  [
    { mode: "warn", rules: "backup/claim: deny # enforced first\r\nbackup/size: 'off'\r\n" },
    { mode: "warn", rules: { "backup/claim": "deny", "backup/size": "off" } },
  ],
])("%j is read", async (data, expected) => {
  const settings = await parseSettings(data, known);
  expect({ ...settings, rules: Object.fromEntries(settings.rules) }).toEqual({ mode: "deny", rules: {}, ...expected });
});

test.each<[Record<string, string>, string]>([
  [{ mode: "Warn" }, 'mode is "Warn" (use deny, warn, off)'],
  [{ mode: "" }, 'mode is ""'],
  [{ logLevel: "loud" }, 'logLevel is "loud" (use trace, debug'],
  [{ loglevel: "debug" }, 'unknown key "loglevel" (use logLevel, mode or rules)'],
  [{ rules: "backup/clam: warn" }, 'there is no rule "backup/clam"'],
  [{ rules: "__proto__: warn" }, 'there is no rule "__proto__"'],
  [{ rules: "backup/claim: false" }, 'rule "backup/claim" is "false"'],
  [{ rules: "backup/claim:" }, 'rule "backup/claim" is ""'],
  [{ rules: "backup/claim: [warn]" }, 'rule "backup/claim" is "["warn"]"'],
  [{ rules: "backup/pattern: warn" }, 'rule "backup/pattern" cannot be relaxed'],
  [{ rules: "backup/pattern: off" }, 'rule "backup/pattern" cannot be relaxed'],
  [{ rules: "backup/claim=warn" }, 'rules must be lines of "rule-id: mode"'],
  [{ rules: "- backup/claim: warn" }, 'rules must be lines of "rule-id: mode"'],
  [{ rules: "backup/claim: warn\nbackup/claim: off" }, "keys must be unique"],
  [{ rules: "backup/claim: warn\n---\nbackup/size: off" }, "multiple documents"],
  [
    { extra: "", mode: "soft", rules: "nope: off" },
    'unknown key "extra" (use logLevel, mode or rules); mode is "soft" (use deny, warn, off); there is no rule "nope"',
  ],
])("%j is refused", async (data, message) => {
  await expect(parseSettings(data, known)).rejects.toThrow(message);
});

test("any text is refused, or gives known modes and relaxes nothing that is always enforced", async () => {
  const word = fc.constantFrom(..."deny warn off &a *a [ { ? ~".split(" "), "");
  const line = fc.tuple(fc.constantFrom(...known.map(({ id }) => id), "<<", "#"), word).map((pair) => pair.join(": "));
  const lines = fc.array(fc.oneof({ weight: 9, arbitrary: line }, fc.string()), { maxLength: 3 });
  let accepted = 0;
  const property = fc.asyncProperty(lines, async (parts) => {
    const settings = await parseSettings({ rules: parts.join("\n") }, known).catch(() => undefined);
    if (settings?.rules.size) accepted++;
    for (const [id, mode] of settings?.rules ?? [])
      expect(id === "backup/pattern" ? ["deny"] : ["deny", "warn", "off"]).toContain(mode);
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
  expect(accepted).toBeGreaterThan(10);
});

test.each([
  ["deny", "backup/claim: strict", "backup/claim", "strict"],
  ["deny", "backup/claim: strict", "backup/size", "deny"],
  ["deny", "quota/*/*: warn", "quota/a/b", "warn"],
  ["deny", "quota/a/*: off", "quota/a/b", "off"],
  ["deny", "quota/a/*: off", "quota/c/b", "deny"],
  ["deny", "quota/a/b: deny\nquota/*/*: off", "quota/a/b", "deny"],
  ["off", "quota/a/b: deny", "quota/*/*", "deny"],
  ["off", "backup/claim: deny", "quota/*/*", "off"],
])("under mode %s and %j, %s is %s", async (mode, rules, id, expected) => {
  const settings = await parseSettings({ mode, rules }, [...known, { id: "quota/*/*", description: "" }]);
  expect(modeUnder(settings, { id, description: "" })).toBe(expected);
});

test("strict is for one rule at a time", async () => {
  await expect(parseSettings({ mode: "strict" }, known)).rejects.toThrow('mode is "strict"');
});
