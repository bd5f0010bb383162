import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { asDefault, home, namespace, provider, reviewOf } from "../support/objects.ts";
import type { Service } from "../support/service-process.ts";

export const providersRoute = "/validate/terraform.appvia.io/providers";

/** Recorded Waivers last until the year 2100, so that they are in force whenever the tests run. */
export const version2Flags = ["--audit-interval=1h", "--max-waiver-duration=36500d"];

export const namespaces = [
  namespace(home),
  namespace("boards"),
  namespace("pay", { stage: "prod" }),
  namespace("lab", { stage: "prod" }),
];

export const defaultProvider = (name: string) =>
  provider(
    name,
    { source: "injected", serviceAccount: "gatehouse", secretRef: undefined },
    { ...asDefault, uid: `uid-of-${name}` },
  );

export const certificateSecret = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: home, name: "gatehouse-certificates" },
};

/**
 * Sends a review straight to a replica, so that the write is admitted and never stored. The certificate is returned
 * rather than verified, since a recorded one has expired by the real clock.
 */
export async function review({ ports }: Service, path: string, object: object) {
  const headers = { "content-type": "application/json" };
  const options = {
    host: "127.0.0.1",
    port: ports.webhooks,
    path,
    method: "POST",
    headers,
    rejectUnauthorized: false,
    agent: false,
  };
  const [response] = (await once(https.request(options).end(JSON.stringify(reviewOf(object))), "response")) as [
    IncomingMessage,
  ];
  const certificate = (response.socket as TLSSocket).getPeerX509Certificate()!;
  return { status: response.statusCode, certificate, verdict: JSON.parse(await text(response)).response };
}
