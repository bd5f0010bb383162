import { messageOf } from "../../runtime/base/text.ts";
import { pause } from "../../runtime/base/timing.ts";

/** Writes from before `work` begins until after it ends, and returns the failures. `write` gets a running number. */
export async function duringWrites(write: (n: number) => Promise<unknown>, work: () => Promise<unknown>, writers = 1) {
  const failures: string[] = [];
  let [sent, stopAt] = [0, Infinity];
  const once = () => write(++sent).catch((error: unknown) => failures.push(messageOf(error)));
  await once();
  const loops = Array.from({ length: writers }, async () => {
    while (sent < stopAt) await once().then(() => pause(10));
  });
  try {
    await work();
  } finally {
    stopAt = sent + 10;
    await Promise.all(loops);
  }
  if (process.env["DEBUG_LOGS"]) console.error(`${failures.length} of ${sent} writes failed`);
  return failures;
}
