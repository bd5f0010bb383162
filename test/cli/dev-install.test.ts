import { execFile } from "node:child_process";
import { chmodSync, readdirSync } from "node:fs";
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
  const cwd = folderWith({ "bin/conda": "#!/bin/sh\nexit 1\n", "ca.pem": ca.cert });
  chmodSync(join(cwd, "bin/conda"), 0o755);

  const env = { PATH: join(cwd, "bin"), HTTPS_PROXY: proxy.url, NODE_EXTRA_CA_CERTS: join(cwd, "ca.pem") };
  const stderr = await new Promise<string>((done) =>
    execFile(process.execPath, [resolve("dist/main.js"), "dev"], { cwd, env }, (_error, _stdout, text) => done(text)),
  );
  expect(stderr).toContain("conda could not install the control plane; trying the envtest archive\nDownloading https:");
  expect(stderr).toMatch(/does not match its published checksum: point KUBEBUILDER_ASSETS .*\n$/);
  expect([proxy.asked, readdirSync(join(cwd, ".gatehouse"))]).toEqual([hosts, [".gitignore"]]);
});
