import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseModule } from "../../apis/module-address.ts";
import { moduleAddressFault } from "../../handlers/checks/module-address.ts";
import { folderWith } from "../cli/run-command.ts";
import { seeded } from "../support/arbitraries.ts";
import { allowing, cloudResource, configuration, revision } from "../support/objects.ts";
import { expectFindings } from "../support/review.ts";

const guardrail = (...modules: string[]): any => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name: "g" },
  spec: { match: { modules }, rules: [{ name: "r", expression: "false", message: "No." }] },
});

const repositories = [
  "github.com/o/db",
  "https://github.com/o/db",
  "git::https://github.com/o/db",
  "git::https://me:p%2Fw@GitHub.com.:443/o/db",
  "git::https://ｇithub.com/o/db",
  "git@github.com:o/db",
  "git::git@github.com:/o/db",
  "git::ssh://git@github.com:22/o/db",
];
test.each(repositories.flatMap((text) => [text, `${text}.git`]))("%s is the one repository", async (text) => {
  expect(parseModule(text)).toEqual({ host: "github.com", path: "o/db", subdirectory: "", ref: "" });
  const module = `${text}//a/b/?ref=v1`;
  expect(parseModule(module)).toEqual({ host: "github.com", path: "o/db", subdirectory: "a/b", ref: "v1" });
  const cluster = [guardrail(String.raw`^https://github\.com/o/db//a/b\?ref=v1$`)];
  await expectFindings({ object: configuration("c", { module }), cluster }, ["deny guardrail/g/r"]);
});

test.each([
  ["", "", "", "", ""],
  ["github.com/o/db/a//b", "github.com", "o/db", "a/b", ""],
  ["git::https://gitlab.com/o/team/db.git/?ref=a%2Fb", "gitlab.com", "o/team/db", "", "a/b"],
  ["git::https://ours.test@theirs.test/a@b?ref=v1&depth=1", "theirs.test", "a@b", "", "v1"],
  ["git::https://h.test/db?depth=1&ref=v1", "h.test", "db", "", ""],
])("the parts of %j", (text, host, path, subdirectory, ref) =>
  expect(parseModule(text)).toEqual({ host, path, subdirectory, ref }),
);

const platform = "git::https://git.example.test/platform/";
const refused = "deny configuration/module-address";
test.each<[string, ...string[]]>([
  ["db.git//modules/a.b?ref=v1.0.0"],
  ["~me/base%20de%20données?sshkey=a%2Bb%2F%3D"],
  ["../sandbox/db", `${refused} . or .. segment`],
  ["./db", `${refused} . or .. segment`],
  ["db//..?ref=v1", `${refused} . or .. segment`],
  [".%2E/sandbox/db", `${refused} . or .. segment`],
  ["%64b", `${refused} %64, an escape`],
  ["..%2Fsandbox/db", `${refused} %2F, an escape`],
  ["db?r%65f=v1", `${refused} %65, an escape`],
  ["db?ref=v1%", `${refused} begins no escape`],
  ["db --source=https://git.example.test/sandbox/db", `${refused} the character " "`],
  ["db\n", `${refused} the character "\\n"`],
  ["db#?ref=v1", `${refused} the character "#"`],
  ["db?ref=main&ref=v1", `${refused} more than once`],
  ["db?depth=1&ref=v1", `${refused} ref must come first`],
  ["db?ref=v1&name", `${refused} begins no name=value`],
  ["db&a=b", `${refused} begins no name=value`],
  ["db?ref=v1&depth=1", "warn configuration/module-address cuts the address off"],
])("under a Policy that allows platform/, %j", (rest, ...expected) =>
  expectFindings(
    { object: configuration("c", { module: platform + rest }), cluster: [allowing("p", [`^${platform}`])] },
    expected,
  ),
);

const climbing = { module: `${platform}../db`, providerRef: { name: "aws" } };
const offer = revision("r", "queue", "1.0.0", { configuration: climbing });
const oursOnly = String.raw`^https://git\.example\.test/platform/db`;
test.each<[string, object, ...string[]]>([
  ["a Revision", { object: offer }, "deny revision/module-address spec.configuration.module"],
  [
    "an order for a stored one",
    { object: cloudResource("o"), cluster: [offer] },
    "warn cloudresource/configuration-admissible . or .. segment",
  ],
  [
    "a stored Configuration can lose its finalizer",
    { object: configuration("c", climbing), oldObject: configuration("c", climbing, { finalizers: ["a/b"] }) },
    "warn configuration/module-address",
  ],
  [
    "a Policy sees only the text as written",
    { object: configuration("c", { module: `${platform}db` }), cluster: [allowing("p", [oursOnly])] },
    "deny configuration/module-allowed",
  ],
  [
    "capitals escape no Guardrail",
    { object: configuration("c", { module: `${platform}DB` }), cluster: [guardrail(oursOnly)] },
    "deny guardrail/g/r",
  ],
  ["a folded pattern", { object: guardrail(`${oursOnly}\n`) }, "deny guardrail/match-valid no module can match"],
  ["a pattern that only mentions a space", { object: guardrail("^[^ ]+ ?$") }],
  ["a stored folded pattern still matches nothing", { object: configuration("c"), cluster: [guardrail("^h\n")] }],
  ["one in a Policy", { object: allowing("p", ["^a b"]) }, "warn policy/patterns-valid no module can match"],
])("%s", (_name, given, ...expected) => expectFindings(given, expected));

test("sh changes no admitted address, but to cut it at an & that we warn of", () => {
  // No slash is generated, and the shell has no PATH, so a wrongly admitted text could run no program.
  const piece = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(..."q_@+=:,.-~?é".split(""), "%20", "?q=", "&q=") },
    fc.constantFrom(..." \t\n\r\u00a0!\"#$%&'()*;<>[\\]^`{|}".split(""), "$q", "{q,z}", "[q]"),
  );
  const start = fc.constantFrom("", "git::https://h.test/", "git@h.test:");
  const texts = fc.sample(fc.tuple(start, fc.array(piece, { minLength: 1, maxLength: 8 })), {
    ...seeded,
    numRuns: 3000,
  });
  const admitted = texts
    .map(([first, rest]) => first + rest.join(""))
    .map((text) => ({ text, fault: moduleAddressFault(text, "") }))
    .filter(({ fault }) => !fault || fault.warning);
  expect(admitted.length).toBeGreaterThan(1000);
  expect(admitted.filter(({ fault }) => fault).length).toBeGreaterThan(20);
  const input = `PATH=/nowhere\n${admitted.map(({ text }) => `printf '<%s>\\n' ${text}\nwait\n`).join("")}`;
  const printed = execFileSync("sh", { input, cwd: folderWith({}), encoding: "utf8" });
  expect(printed).toBe(admitted.map(({ text, fault }) => `<${fault ? text.split("&")[0] : text}>\n`).join(""));
});
