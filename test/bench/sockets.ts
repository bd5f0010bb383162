// Loads that go straight to the replica's port, and that no API server would send.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import { loadSeconds, type Offence } from "./bystander.ts";
import { tenAtATime } from "./rig.ts";
import { fixed } from "./section.ts";
import { workloads } from "./workloads.ts";

/** The address that the benchmark gives to a tenant's Pod. */
export const podAddress = "127.0.0.7";

const head = (framing: string) =>
  `POST ${workloads.provider.path} HTTP/1.1\r\nhost: gatehouse\r\ncontent-type: application/json\r\n${framing}\r\n\r\n`;
const reviewBy = (user: string) => workloads.provider.body.replace('"username":"developer"', `"username":"${user}"`);

async function connect(url: string, localAddress = "127.0.0.1") {
  const { hostname: host, port } = new URL(url);
  const options = { host, port: Number(port), localAddress, rejectUnauthorized: false };
  const socket = tls.connect(options).on("error", () => {});
  await once(socket, "secureConnect");
  return socket;
}

/** Opens so many connections, writes each one's text, and then keeps them all open. */
function holding(count: number, textOf: (index: number) => string): Offence {
  return async ({ url }) => {
    const sockets: tls.TLSSocket[] = [];
    await tenAtATime(0, count, async (index) => {
      const socket = await connect(url);
      sockets.push(socket.resume());
      socket.write(textOf(index));
    });
    await sleep(loadSeconds * 1000);
    const open = sockets.filter(({ destroyed }) => !destroyed).length;
    for (const socket of sockets) socket.destroy();
    return { answers: `${fixed(open)} of ${fixed(count)} left open`, gotVerdicts: true };
  };
}

export const idling = (count: number) => holding(count, () => "");

/** Each names a user of its own, declares a body of so many bytes, and sends only `sent` of them. */
export const stalling = (count: number, declared: number, sent: number) =>
  holding(count, (index) => head(`content-length: ${declared}`) + reviewBy(`staller-${index}`).padEnd(sent));

/** Sends a whole request on one new connection after another. */
function redialling(text: string, expected: string, callers: number, localAddress?: string): Offence {
  return async ({ url }) => {
    const [end, request] = [performance.now() + loadSeconds * 1000, Buffer.from(text)];
    const statuses: string[] = [];
    async function caller() {
      while (performance.now() < end) {
        const socket = await connect(url, localAddress);
        socket.write(request);
        statuses.push(
          await once(socket, "data").then(
            ([reply]) => String(reply).slice(9, 12),
            () => "reset",
          ),
        );
        socket.destroy();
      }
    }
    await Promise.all(Array.from({ length: callers }, caller));
    const answers = `${fixed(statuses.length)} × ${[...new Set(statuses)].join(" or ")}`;
    return { answers, gotVerdicts: statuses.every((status) => status === expected) };
  };
}

export const callingFromPod = () => {
  const body = reviewBy("stranger");
  return redialling(head(`content-length: ${body.length}`) + body, "403", 4, podAddress);
};

export const inOneByteChunks = (bytes: number) => {
  const chunks = Array.from(reviewBy("dribbler").padEnd(bytes), (byte) => `1\r\n${byte}\r\n`);
  return redialling(`${head("transfer-encoding: chunked")}${chunks.join("")}0\r\n\r\n`, "413", 1);
};
