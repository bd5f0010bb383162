import { expect, test } from "vitest";
import { chart, helm, lacksHelm, objectsIn } from "../support/chart.ts";
import { lostFrom, namesIn } from "./names.ts";

test(
  "every released command, flag, webhook, route, rule id, resource field and chart value is still there",
  { timeout: 120_000 },
  async () => {
    expect(lostFrom("names.txt", await namesIn("."))).toEqual([]);
  },
);

test.skipIf(lacksHelm)("the chart renders from a copy of the release's values.yaml", async () => {
  const objects = objectsIn(
    await helm(["template", "admission", chart, "--values=test/released/fixtures/values.yaml"]),
  );
  expect(objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`)).toContain("Deployment/gatehouse");
});
