import fc from "fast-check";
import { expect, test } from "vitest";
import { parseTemplate } from "../../../examples/app-operator/controllers/metrics-binding/template-parser.ts";
import { renderJob } from "../../../examples/app-operator/controllers/metrics-binding/template.ts";

const inputs = { name: "web", port: 80, labels: { "a.b/c": "on", limit: "10" }, list: ["x"], empty: {} };

test.each([
  ["yes", true],
  ["Off", false],
  ['"yes"', "yes"],
  ["{{.name}}", "web"],
  ["/{{ .name }}:{{ .port }}", "/web:80"],
  ['{{ index .labels "a.b/c" }}', "on"],
  ["{{ index .list 0 }}", "x"],
  ["{{ .labels.limit }}", 10],
  ['"{{ .labels.limit }}"', "10"],
  ['{{ "}}" }}{{ `"` }}', '}}"'],
  ["x {{- .name -}} \n y", "xweby"],
  ["x{{/* }} */}} {{- /* b */ -}} y", "xy"],
  ['{{ if index .labels "missing" }}a{{ else }}b{{ end }}', "b"],
  ["{{ if .empty }}a{{ else if .list }}b{{ else }}c{{ end }}", "b"],
  ['{{ if eq (index .labels "a.b/c") "off" "on" }}a{{ end }}', "a"],
  ['{{ if eq (index .labels "missing") "on" }}{{ .absent }}{{ else }}b{{ end }}', "b"],
  ["{{ if true }}{{ if eq .port 81 }}a{{ else }}b{{ end }}c{{ end }}", "bc"],
])("%j renders as %j", (template, value) => expect(renderJob(`v: ${template}`, inputs)).toEqual({ v: value }));

test.each([
  ["a: b\nc: {{ .labels.nope }}", 'line 2, column 7: there is no key "nope"'],
  ["{{ .constructor }}", 'column 4: there is no key "constructor"'],
  ['{{ index .labels "nope" }}', "column 4: there is no value to print"],
  ["{{ .labels }}", "column 4: cannot print a map"],
  ["{{ index .list 1 }}", "column 4: index needs"],
  ['{{ eq .port "80" }}', "column 4: eq compares"],
  ["{{ eq .port }}", "column 4: eq needs at least two"],
  ['{{ if false }}{{ secret "a" "b" "c" }}{{ end }}', 'column 18: "secret" is not supported'],
  ["{{ range .list }}{{ end }}", 'column 4: "range" is not supported'],
  ["{{ .name | printf }}", 'column 10: "|" is not supported'],
  ["{{ $x := 1 }}", 'column 4: "$x" is not supported'],
  ["{{ .name .port }}", "column 10: only index and eq"],
  ["{{ }}", "column 1: a value is missing"],
  ["{{ (.name }}", 'column 4: this "(" is not closed'],
  ["{{ .name) }}", 'column 9: unexpected ")"'],
  ["a: {{ .name", 'column 4: this "{{" is not closed'],
  ["{{ if true }}", 'column 1: this "if" has no "end"'],
  ["{{ if true }}{{ else }}{{ else }}{{ end }}", 'column 27: unexpected "else"'],
  ["a{{ end }}", 'column 2: this "end" has no "if"'],
  ["{{ if true }}".repeat(60), "nested too deeply"],
  ["a: \uE000", "column 4: the character U+E000 is reserved"],
  ["a: [", "is not YAML"],
  ["- a", "is not one scrape job"],
])("%j is refused: %s", (template, error) => expect(() => renderJob(template, inputs)).toThrow(error));

test("a value fills its scalar and nothing else", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a \n:#-'\"{}$&\\\uE000\uE001".split(""), "{{.v}}") });
  fc.assert(
    fc.property(text, (v) => {
      const job = renderJob(`a: {{.v}}\nb: "<{{.v}}>"\nc: ['{{.v}}']\nd: |\n  {{.v}}\n`, { v });
      expect(job).toEqual({ a: v, b: `<${v}>`, c: [v], d: `${v}\n` });
    }),
    { seed: 8, numRuns: 300 },
  );
});

test("any source is parsed, or refused with a position", () => {
  const unit = fc.constantFrom(
    "{{",
    "}}",
    "{{- ",
    " -}}",
    " if ",
    " else ",
    " end ",
    " eq ",
    " .a ",
    "(",
    ")",
    '"',
    "`",
    "/*",
    "*/",
    "\n",
  );
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 20 }), (source) => {
      let outcome = "parsed";
      try {
        parseTemplate(source);
      } catch (error) {
        outcome = (error as Error).message;
      }
      expect(outcome).toMatch(/^parsed$|^template line \d+, column \d+: /);
    }),
    { seed: 8, numRuns: 2000 },
  );
});
