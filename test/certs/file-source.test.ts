import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileSource } from "../../certs/file-source.ts";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { certificatesIn, type KeyPair } from "../../certs/x509.ts";
import { recordedLog } from "../support/recorded-log.ts";

const [now, day, hosts] = [Date.now(), 86_400_000, ["acme.system.svc"]];
const [ca, otherCa] = [await issueCa("acme", now), await issueCa("other", now)];
const leaf = await issueLeaf(ca, hosts, now);
const filesOf = ({ cert, key }: KeyPair) => ({ "tls.pem": cert, "tls-key.pem": key });

async function open(files: Record<string, string>, options: { tlsCa?: string; publish?: boolean } = {}) {
  const dir = await mkdtemp(join(tmpdir(), "gatehouse-tls-"));
  onTestFinished(() => rm(dir, { recursive: true }));
  for (const [name, text] of Object.entries(files)) await writeFile(join(dir, name), text);
  const usual = { dir, tlsCert: "tls.pem", tlsKey: "tls-key.pem", tlsCa: undefined, hosts, publish: true };
  return (await fileSource({ ...usual, ...options }, recordedLog().log)).first;
}

test.each([
  ["no certificate", {}, /no such file.*tls\.pem.*check --tls-dir and --tls-cert$/],
  ["no key", { "tls.pem": leaf.cert }, /check --tls-dir and --tls-key$/],
  ["an empty certificate", filesOf({ ...leaf, cert: "" }), /not a PEM certificate and its private key: check/],
  ["another's key", filesOf({ ...leaf, key: ca.key }), /not a PEM certificate and its private key: check/],
  ["an expired certificate", filesOf(await issueLeaf(ca, hosts, now - 91 * day)), /valid only from .*: renew it$/],
  ["a certificate of tomorrow", filesOf(await issueLeaf(ca, hosts, now + day)), /valid only from/],
  ["another name", filesOf(await issueLeaf(ca, ["other.svc"], now)), /does not cover acme\.system\.svc: reissue/],
  ["another CA", { ...filesOf(leaf), "ca.crt": otherCa.cert }, /is not signed by ca\.crt: check --tls-ca$/],
])("files with %s are refused, with the fix", async (_name, files, message) => {
  await expect(open(files)).rejects.toThrow(message);
});

test.each([
  ["the CA that is named", { "root.pem": ca.cert }, { tlsCa: "root.pem" }, ca.cert],
  ["ca.crt", { "ca.crt": ca.cert }, {}, ca.cert],
  ["a CA without the key beside it", { "ca.pem": `${ca.cert}\n${ca.key}` }, {}, ca.cert],
  ["the last link of the chain", { "tls.pem": `${leaf.cert}\n${ca.cert}` }, {}, ca.cert],
  ["the leaf, when it is alone", {}, {}, leaf.cert],
  ["nothing, when another keeps the bundles", { "ca.crt": ca.cert }, { publish: false }, ""],
])("the bundle is %s", async (_name, files, options, expected) => {
  expect((await open({ ...filesOf(leaf), ...files }, options)).bundle).toBe(certificatesIn(expected).join(""));
});
