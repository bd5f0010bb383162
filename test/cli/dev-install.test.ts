import { execFile } from "node:child_process";
import { chmodSync, readdirSync, symlinkSync } from "node:fs";
import https from "node:https";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { listenOnLoopback, startForwardProxy } from "../support/forward-proxy.ts";
import { folderWith } from "./run-command.ts";

test("when conda has no control plane for the platform, dev downloads the envtest archive, through HTTPS_PROXY", async () => {
  const ca = await issueCa("downloads", Date.now());
  const hosts = ["github.com", "assets.test"];
  const downloads = https.createServer(await issueLeaf(ca, hosts, Date.now()), ({ url }, response) => {
    if (url === "/asset") response.end("not the archive");
    else response.writeHead(302, { location: "https://assets.test/asset" }).end();
  });
  const proxy = await startForwardProxy(await listenOnLoopback(downloads, onTestFinished), onTestFinished);
  const cwd = folderWith({ "bin/conda": "#!/bin/sh\necho no such package\nexit 1\n", "ca.pem": ca.cert });
  chmodSync(join(cwd, "bin/conda"), 0o755);

  const env = { PATH: join(cwd, "bin"), HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: join(cwd, "ca.pem") };
  const stderr = await new Promise<string>((done) =>
    execFile(process.execPath, [resolve("dist/main.js"), "dev"], { cwd, env }, (_error, _stdout, text) => done(text)),
  );
  expect(stderr).toContain(
    "no such package\nconda could not install the control plane; trying the envtest archive\nDownloading https:",
  );
  expect(stderr).toMatch(/does not match its published checksum: point KUBEBUILDER_ASSETS .*\n$/);
  expect([proxy.asked, readdirSync(join(cwd, ".gatehouse"))]).toEqual([hosts, [".gitignore"]]);
});

test("an install that succeeds prints one line, and none of the installer's own", async () => {
  // The programs that it installs stop at once, which ends dev.
  const conda = `#!/bin/sh
echo Linking etcd; echo Linking kubectl >&2
/bin/mkdir -p "$4/bin"
for name in etcd kube-apiserver kubectl; do /bin/ln -s /usr/bin/false "$4/bin/$name"; done
/bin/sleep 1.2`;
  const cwd = folderWith({ "bin/conda": conda });
  chmodSync(join(cwd, "bin/conda"), 0o755);
  const env = { PATH: join(cwd, "bin") };
  symlinkSync("/bin/sh", join(cwd, "bin/sh"));
  const printed = await new Promise<string>((done) =>
    execFile(process.execPath, [resolve("dist/main.js"), "dev"], { cwd, env }, (_error, out, err) => done(out + err)),
  );
  expect(printed.trimEnd().split("\n")).toEqual([
    "Installing etcd and Kubernetes from conda-forge with conda; this happens once",
    "Starting etcd and kube-apiserver",
    expect.stringContaining("stopped"),
  ]);
});
