import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { installArchive } from "../../../runtime/testing/envtest-archive.ts";

const folder = mkdtempSync(join(tmpdir(), "envtest-"));
afterAll(() => rmSync(folder, { recursive: true }));

const programs = ["etcd", "kube-apiserver", "kubectl"];
const inside = join(folder, "controller-tools", "envtest");
mkdirSync(inside, { recursive: true });
for (const name of programs) writeFileSync(join(inside, name), `#!/bin/sh\necho ${name}\n`, { mode: 0o755 });
const archive = execFileSync("tar", ["-czf", "-", "-C", folder, "controller-tools"]);
const sha512 = createHash("sha512").update(archive).digest("hex");
const length = { "content-length": archive.length };

async function install(answer: RequestListener, signal?: AbortSignal) {
  const server = createServer(answer);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/envtest.tar.gz`;
  const bin = join(mkdtempSync(join(folder, "install-")), "bin");
  const progress: string[] = [];
  const onProgress = (line: string) => progress.push(line);
  const error = await installArchive({ url, sha512 }, bin, { onProgress, signal }).catch((error) => error);
  return { url, bin, progress, error, files: existsSync(bin) ? readdirSync(bin).sort() : [] };
}

test("follows the redirect, reports progress, and leaves only programs that run", async () => {
  const { url, bin, progress, error, files } = await install((request, response) => {
    if (request.url === "/asset") response.writeHead(200, length).end(archive);
    else response.writeHead(302, { location: "/asset" }).end();
  });
  expect([error, files]).toEqual([undefined, programs]);
  expect(String(execFileSync(join(bin, "etcd")))).toBe("etcd\n");
  expect([progress[0], progress.at(-1)]).toEqual([`Downloading ${url}`, "100% of 1 MB\r"]);
});

test.each<[string, RequestListener, string]>([
  ["other content", (_, response) => response.end("other"), "URL does not match its published checksum"],
  ["a missing file", (_, response) => response.writeHead(404).end(), "cannot download URL (HTTP 404)"],
  ["a reset", (_, response) => response.destroy(), "cannot download URL (socket hang up)"],
  [
    "half a file",
    (_, response) => response.writeHead(200, length).write(archive.subarray(0, 50), () => response.destroy()),
    "cannot download URL (aborted)",
  ],
])("%s installs nothing, and the error names the address", async (_name, answer, message) => {
  const { url, error, files } = await install(answer);
  expect([error.message.replace(url, "URL"), files]).toEqual([message, []]);
});

test("a stalled download can be abandoned", async () => {
  const abandon = new AbortController();
  const stall: RequestListener = (_, response) => response.writeHead(200, length).write("a", () => abandon.abort());
  const { error, files } = await install(stall, abandon.signal);
  expect([error.message, files]).toEqual([expect.stringContaining("aborted"), []]);
});
