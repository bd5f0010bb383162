import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdir } from "node:fs/promises";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { messageOf } from "../base/text.ts";
import { agentFor, proxyFromEnvironment } from "../client/proxy.ts";

type Archive = { url: string; sha512: string };

export interface Progress {
  /** A line that ends in a carriage return is a running figure, which the next line replaces. */
  onProgress: (line: string) => void;
  signal?: AbortSignal | undefined;
}

const version = "v1.34.1";
const maxRedirects = 5;
const idleTimeoutMs = 60_000;
const checksums: Record<string, string> = {
  "darwin-amd64":
    "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
  "darwin-arm64":
    "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
  "linux-amd64":
    "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
  "linux-arm64":
    "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
};

/** The Kubernetes project's own archive of etcd, kube-apiserver and kubectl for this machine. */
export function envtestArchive(): Archive {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const sha512 = checksums[platform];
  if (!sha512) throw new Error(`there is no control plane to download for ${platform}`);
  const release = `https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-${version}`;
  return { url: `${release}/envtest-${version}-${platform}.tar.gz`, sha512 };
}

/** Downloads the archive, checks it, and unpacks its programs into `bin`. */
export async function installArchive({ url, sha512 }: Archive, bin: string, progress: Progress): Promise<void> {
  progress.onProgress(`Downloading ${url}`);
  const input = await download(new URL(url), progress).catch((cause: unknown) => {
    throw new Error(`cannot download ${url} (${messageOf(cause)})`, { cause });
  });
  const checksum = createHash("sha512").update(input).digest("hex");
  if (checksum !== sha512) throw new Error(`${url} does not match its published checksum`);
  await mkdir(bin, { recursive: true });
  execFileSync("tar", ["-xzf", "-", "-C", bin, "--strip-components=2"], { input });
}

// On Node 20, `fetch` cannot use a proxy. A redirect leads to another host, so each request chooses its proxy anew.
async function download(url: URL, { onProgress, signal }: Progress, redirects = 0): Promise<Buffer> {
  const agent = agentFor(url, proxyFromEnvironment(url, process.env));
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = (url.protocol === "http:" ? http : https).get(url, { agent, signal }, resolve).on("error", reject);
    request.setTimeout(idleTimeoutMs, () => request.destroy(new Error(`nothing came for ${idleTimeoutMs / 1000} s`)));
  });
  const { statusCode, headers } = response;
  if (statusCode !== 200) {
    response.destroy();
    if (!headers.location || redirects === maxRedirects) throw new Error(`HTTP ${statusCode}`);
    return download(new URL(headers.location, url), { onProgress, signal }, redirects + 1);
  }
  const [total, chunks] = [Number(headers["content-length"]), [] as Buffer[]];
  let [received, shown] = [0, 0];
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    received += chunk.length;
    const percent = Math.floor((received / total) * 20) * 5;
    if (percent > shown) onProgress(`${(shown = percent)}% of ${Math.ceil(total / 1e6)} MB\r`);
  }
  return Buffer.concat(chunks);
}
