import { expect, test } from "vitest";
import { credentialFaults, CredentialSecret } from "../../apis/provider-credentials.ts";
import { MemoryReader } from "../../runtime/testing/memory-reader.ts";
import { awsKeys, home, provider, secret } from "../support/objects.ts";

const azure = { ARM_CLIENT_ID: "a", ARM_CLIENT_SECRET: "", ARM_TENANT_ID: "c" };

test.each([
  ["aws", awsKeys, undefined, ""],
  ["aws", {}, undefined, "has no value for AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY"],
  ["aws", { AWS_ACCESS_KEY_ID: "ab", AWS_SECRET_ACCESS_KEY: "a" }, undefined, "may be swapped"],
  ["aws", { AWS_ACCESS_KEY_ID: "ab", AWS_SECRET_ACCESS_KEY: "cd" }, undefined, ""],
  ["azurerm", azure, undefined, "ARM_CLIENT_SECRET, ARM_SUBSCRIPTION_ID"],
  ["azurestack", azure, undefined, "ARM_CLIENT_SECRET, ARM_SUBSCRIPTION_ID"],
  ["google", { GCLOUD_KEYFILE_JSON: "{}" }, undefined, ""],
  ["google", { GOOGLE_CREDENTIALS: "" }, undefined, "needs a value for one of"],
  ["constructor", {}, undefined, ""],
  ["aws", {}, "yes", ""],
  ["aws", {}, "", "has no value"],
  ["aws", {}, "FALSE", "has no value"],
  ["aws", undefined, "true", "does not exist"],
])("%s with %j and skip-checks %j", async (cloud, keys, skip, problem) => {
  const annotations = skip === undefined ? {} : { "providers.terraform.appvia.io/skip-checks": skip };
  const cluster = new MemoryReader(keys ? [secret("keys", keys)] : []);
  const faults = await credentialFaults(provider("p", { provider: cloud }, { annotations }), home, cluster);
  expect(faults.map(({ message }) => message)).toEqual(problem ? [expect.stringContaining(problem)] : []);
});

test("of a Secret, only the keys that are checked are kept", async () => {
  const cluster = new MemoryReader([secret("keys", { ...awsKeys, tfstate: "large" })]);
  const kept = await cluster.get(CredentialSecret, { namespace: home, name: "keys" });
  expect(Object.keys(kept?.data ?? {})).toEqual(Object.keys(awsKeys));
});
