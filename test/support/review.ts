import { expect } from "vitest";
import { admit } from "kube-gatehouse/testing";
import { assemble } from "../../runtime/operator/operator.ts";
import { gatehouse } from "./built-operator.ts";
import { namespace, provider, secret } from "./objects.ts";

const base = [namespace("default"), namespace("gold", { tier: "gold" }), secret("keys"), provider("aws")];

/** Reviews a write with the built handlers, in a cluster that also holds two Namespaces and the Provider aws. */
export function review({ object, flags, cluster = [], ...rest }: any): Promise<any> {
  const handler = assemble(gatehouse, { flags }).handlers.find(({ kind }) => kind.kind === object.kind)!;
  return admit(handler, { object, cluster: [...base, ...cluster], ...rest });
}

/** Each expected line is a severity, a rule id, and then any text that the finding must contain. */
export async function expectFindings(given: any, expected: string[]) {
  const { findings } = await review(given);
  expect(findings.map(({ severity, rule }: any) => `${severity} ${rule}`)).toEqual(
    expected.map((line) => line.split(" ", 2).join(" ")),
  );
  for (const [index, { field, message, fix }] of findings.entries()) {
    expect(`${field}: ${message} ${fix}`).toContain(expected[index]!.split(" ").slice(2).join(" "));
  }
}
