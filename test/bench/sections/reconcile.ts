import { home, provider, secret } from "../../support/objects.ts";
import { tenAtATime, timed, until } from "../rig.ts";
import { beside, fixed, type Section } from "../section.ts";

const waiting = (index: number) => provider(`p-${index}`, { secretRef: { name: "late", namespace: home } });

/** How soon the controller follows one Secret into 1,000 statuses, beside patching them with no controller. */
export const reconcile: Section = async (rig, report) => {
  const eventCount = async (reason: string) =>
    (await rig.api.call("GET", `/api/v1/namespaces/default/events?fieldSelector=reason=${reason}`)).body.items.length;
  const service = await rig.startService();
  await tenAtATime(0, 1000, (index) => rig.api.given(waiting(index)));
  await until("all are waiting", async () => (await eventCount("ActionRequired")) === 1000, 500);
  const readyBefore = await eventCount("Ready");
  const passes = await service.metric("controller_runtime_reconcile_total", {
    controller: "provider",
    result: "success",
  });
  const readyMs = await timed(async () => {
    await rig.api.given(secret("late"));
    await service.untilReconciled("provider", passes + 1000);
    await until("the events are there", async () => (await eventCount("Ready")) >= readyBefore + 1000);
  });
  const stored = await rig.api.list(waiting(0));
  if (stored.some(({ status }) => status.conditions[0].status !== "True")) throw new Error("a Provider is not Ready");
  await service.stop();
  const conditions = [{ ...stored[0].status.conditions[0], message: "Patched by the benchmark" }];
  const bareMs = await timed(() =>
    tenAtATime(0, 1000, async (index) => {
      const { ok, message } = await rig.api.patch(waiting(index), { status: { conditions } }, "/status");
      if (!ok) throw new Error(message);
    }),
  );
  const addRow = report.table("Measure", "1,000 bare status patches", "gatehouse");
  addRow(
    "1,000 Providers to Ready, events included, s",
    fixed(bareMs / 1000, 2),
    beside(readyMs / 1000, bareMs / 1000, 2),
  );
  report.atMost("1,000 Providers to Ready, against 1,000 bare status patches", 3, readyMs / bareMs);
};
