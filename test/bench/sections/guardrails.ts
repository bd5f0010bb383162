import { bystanderTable, repeating } from "../bystander.ts";
import { compare, type Figures, type Server } from "../load.ts";
import { beside, fixed, type Section } from "../section.ts";
import { benchConfiguration, benchPolicy, times, workloads } from "../workloads.ts";

const guardrail = (name: string, match: object, expressions: string[]) => ({
  apiVersion: "kube-gatehouse.io/v1alpha1",
  kind: "Guardrail",
  metadata: { name },
  spec: { match, rules: expressions.map((expression, at) => ({ name: `rule-${at}`, expression, message: "no" })) },
});

/** Ten of the fifty match the benchmark's Configuration. Half of the others miss by Namespace, and half by module. */
const everyday = times(50, (index) =>
  guardrail(
    `everyday-${index}`,
    {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": index < 30 ? "default" : "elsewhere" } },
      modules: [`^https://git\\.example\\.test/team-${index < 10 ? 0 : index}/`],
    },
    [
      "terraform.variables.size in ['small', 'medium']",
      "terraform.variables.?replicas.orValue(1) <= 3 && !has(terraform.variables.public)",
      "object.metadata.name.matches('^[a-z][-a-z0-9]*$')",
    ],
  ),
);
const items = "terraform.variables.?items.orValue([])";
const costly = guardrail("costly", {}, [`${items}.all(a, ${items}.all(b, a + b >= 0))`]);

/** The rate of verdicts without Guardrails and with them, and a costly expression beside a bystander. */
export const guardrails: Section = async (rig, report, settings) => {
  const [offender, bystander] = [await rig.addTenant("offender"), await rig.addTenant("bystander")];
  const service = await rig.startService();
  const servers: Server[] = [{ ...(await rig.startFloor()), allowsAll: true }, service];
  if (settings.baseline) servers.push(await rig.startBaseline(settings.baseline));
  await rig.api.given(benchPolicy(0));
  const workload = workloads.configuration(1);
  const addRow = report.table("Guardrails", "Floor's verdicts/s", "gatehouse's verdicts/s", "p99 ms", "CPU µs each");

  async function measure(name: string) {
    const [floor, ours, baseline] = (await compare(servers, workload, settings)) as [Figures, Figures, Figures?];
    addRow(name, fixed(floor.rate), beside(ours.rate, floor.rate), fixed(ours.p99Ms, 2), fixed(ours.cpuMicros));
    if (baseline) report.atLeast(`Guardrails: ${name}, rate against the baseline`, 0.9, ours.rate / baseline.rate);
  }

  await measure("None");
  await rig.api.given(...everyday);
  await measure("50 of three rules each, ten of which match");

  await rig.api.given(costly);
  const measureLoad = await bystanderTable(report, bystander)(service);
  const large = benchConfiguration("costly", 1, { variables: { size: "small", items: times(5000, (index) => index) } });
  const offence = repeating(offender.dryRunning(large), /^422 .*too costly/, { callers: 6 });
  await measureLoad("Six dry runs at once of an expression that is too costly", offence);
};
