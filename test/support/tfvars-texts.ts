import fc from "fast-check";

// Texts of HCL values, all of which Terraform accepts.

const oneOf = (...texts: string[]) => fc.constantFrom(...texts);
const joined = (...parts: (fc.Arbitrary<string> | string)[]) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""));
const few = (part: fc.Arbitrary<string>, maxLength = 4) => fc.array(part, { maxLength }).map((all) => all.join(""));

const inText = [
  "a",
  " ",
  "e\u0301",
  "😀",
  "$ ",
  "% ",
  "$${",
  "%%{",
  "$$${",
  "}",
  "#",
  "//",
  "/*",
  "'",
  "x = 1",
  "EOT.",
];
const templates = [
  "${1}",
  '${"}"}',
  "${~ 2 ~}",
  "%{ if true }a%{ else }b%{ endif }",
  "%{ for i in [1] }${i}%{ endfor }",
];
const escapes = ["\\n", "\\t", "\\r", '\\"', "\\\\", "\\u00e9", "\\u0024{", "\\U0001F600", "\\\\u0041"];
const rarely = (common: fc.Arbitrary<string>, rare: fc.Arbitrary<string>) =>
  fc.oneof({ weight: 15, arbitrary: common }, rare);

const quoted = joined('"', few(rarely(oneOf(...inText, ...escapes), oneOf(...templates))), '"');
const indent = oneOf("", " ", "  ", "\t", "    ", "\u00a0");
const newline = rarely(oneOf("\n"), oneOf("\r\n"));
const line = joined(indent, few(rarely(oneOf(...inText, '"', "\\n"), oneOf(...templates)), 2), newline);
const heredoc = joined(oneOf("<<", "<<-"), "EOT", newline, few(line), indent, "EOT", oneOf("", " "), newline);
const number = fc.oneof(
  fc.bigInt({ min: -(2n ** 65n), max: 2n ** 65n }).map(String),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.integer().map(String),
  oneOf("007", "1.50", "1E+3", "1.e2", "- 2", "1e400", "1e-400", "500.000000000000000000001", "9007199254740993.0"),
);
const key = oneOf("a", "b-c", '"a"', '"b.c"', "null", "true", "é", "1", '("d")', "a /* */", "__proto__", "format");
const gap = oneOf("", " ", "\n", " # ]\n", " // }\r\n", "/* \n */");
const expressions = [
  "400 + 400",
  "!false",
  "- -1",
  "1 -1",
  "4 / 2",
  "1 < 2 && 2 >= 1",
  "true ? 1 : unread",
  "[for i, v in [1, 2] : v * i if v != 1]",
  '{ for v in ["a"] : v => 1... }',
  "[{ a = 1 }][0].a",
  "[{ a = 1 }][*].a",
  "[[1]].0",
  '[for v in [] : provider::p::f(v, ["a"]...)]',
];

export const { hclValue } = fc.letrec<Record<"hclValue" | "list" | "object", string>>((tie) => ({
  hclValue: rarely(
    fc.oneof(
      { maxDepth: 3 },
      quoted,
      number,
      joined("(", heredoc, ")"),
      oneOf("true", "false", "null"),
      tie("list"),
      tie("object"),
    ),
    oneOf(...expressions),
  ),
  list: joined("[", gap, few(joined(tie("hclValue"), gap, ",", gap), 3), "]"),
  object: joined(
    "{",
    gap,
    few(joined(key, oneOf("=", " = ", ": "), tie("hclValue"), oneOf(",", "\n", " # a\n"), gap), 3),
    "}",
  ),
}));

/** A value and the end of its line, as it follows `name = `. */
export const hclAssigned = fc.oneof(
  { weight: 4, arbitrary: joined(hclValue, oneOf("\n", "\r\n", " # a\n\n")) },
  heredoc,
);
