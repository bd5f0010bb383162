import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { findConda, findOnPath } from "../../runtime/testing/binaries.ts";
import type { Workload } from "./workloads.ts";

export interface Server {
  name: string;
  url: string;
  /** Without it, CPU and memory are not reported. */
  pid?: number | undefined;
  /** True for the floor, which has no rules to deny by. */
  allowsAll?: boolean;
}

export interface Figures {
  rate: number;
  p50Ms: number;
  p99Ms: number;
  cpuMicros: number;
}

/** wrk from PATH or, failing that, from conda-forge. */
function findWrk(): string {
  const installed = resolve(".gatehouse/wrk/bin/wrk");
  const found = findOnPath("wrk") ?? (existsSync(installed) ? installed : undefined);
  if (found) return found;
  const conda = findConda();
  if (!conda) throw new Error("the benchmark needs wrk on PATH, or micromamba to install it");
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    resolve(".gatehouse/wrk"),
    "--override-channels",
    "-c",
    "conda-forge",
    "wrk",
  ];
  execFileSync(conda, args, { stdio: ["ignore", 2, 2] });
  return installed;
}

export function cpuMicrosOf(pid: number | undefined): number {
  if (!pid) return NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * 10_000;
}

/** Gives a function that says what share of the CPU time since then a hypervisor gave to other machines. */
export function watchSteal(): () => number {
  const ticks = () => readFileSync("/proc/stat", "utf8").split(/\s+/).slice(1, 9).map(Number);
  const before = ticks();
  return () => {
    const spent = ticks().map((now, index) => now - before[index]!);
    return spent.at(-1)! / spent.reduce((sum, each) => sum + each);
  };
}

export function residentMiB(pid: number | undefined, line: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return pid
    ? Number(new RegExp(`${line}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024
    : NaN;
}

let sent = 100_000_000;

/** One round of load. A single wrong or missing reply fails the benchmark. */
export async function round(
  server: Server,
  { path, body, allowed, mayShed = false }: Workload,
  seconds: number,
  connections = 16,
): Promise<Figures & { verdicts: number; shed: number }> {
  const cpuBefore = cpuMicrosOf(server.pid);
  const flags = ["-t1", `-c${connections}`, `-d${seconds}s`, "--timeout=10s", "-s", "test/bench/reviews.lua"];
  const { stdout } = await promisify(execFile)(findWrk(), [
    ...flags,
    server.url + path,
    "--",
    body,
    String(allowed || server.allowsAll === true),
    String(sent),
    String(mayShed),
  ]);
  const { requests, micros, p50, p99, failed, shed } = JSON.parse(/^RESULT (.*)$/m.exec(stdout)![1]!);
  if (failed > 0 || requests === 0)
    throw new Error(`${server.name} gave ${failed} wrong replies in ${requests} to ${path}`);
  sent += requests + connections;
  const cpuMicros = (cpuMicrosOf(server.pid) - cpuBefore) / requests;
  const verdicts = requests - shed;
  return { rate: verdicts / (micros / 1e6), p50Ms: p50 / 1000, p99Ms: p99 / 1000, cpuMicros, verdicts, shed };
}

const warmUpSeconds = 6;

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;

/** Each server's medians over interleaved rounds, once V8 has had time to optimize its code. */
export async function compare(
  servers: Server[],
  workload: Workload,
  { rounds, seconds }: { rounds: number; seconds: number },
) {
  const all = servers.map((): Figures[] => []);
  for (const server of servers) await round(server, workload, warmUpSeconds);
  for (let count = 0; count < rounds; count++) {
    for (const [index, server] of servers.entries()) all[index]!.push(await round(server, workload, seconds));
  }
  return all.map((figures): Figures => {
    const of = (key: keyof Figures) => median(figures.map((one) => one[key]));
    return { rate: of("rate"), p50Ms: of("p50Ms"), p99Ms: of("p99Ms"), cpuMicros: of("cpuMicros") };
  });
}
