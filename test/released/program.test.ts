import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../cli/run-command.ts";
import { printedBy } from "./names.ts";
import { buildProgram } from "./user-project.ts";

// test/e2e/released.test.ts also serves the program.
test(
  "a program written against the release compiles, and its reviews and commands work",
  { timeout: 120_000 },
  async () => {
    const built = await buildProgram(folderWith({}));
    const verdictOn = async (text: string) => JSON.parse(await printedBy(join(built, "review.js"), text));
    expect(await verdictOn("short")).toEqual({ allowed: true, rules: [], spec: { text: "short", board: "boards" } });
    expect(await verdictOn("far too long")).toMatchObject({ allowed: false, rules: ["note/short"] });

    const note =
      "apiVersion: notes.example/v1\nkind: Note\nmetadata: {name: a}\nspec: {text: Buy milk, board: default}\n";
    const check = (...flags: string[]) =>
      printedBy(join(built, "main.js"), "check", "--complete", ...flags, folderWith({ "note.yaml": note }));
    expect(await check()).toContain("Checked 1 object");
    await expect(check("--max-length=3")).rejects.toMatchObject({
      code: 1,
      stdout: expect.stringContaining("spec.text: is too long [note/short]"),
    });
  },
);
