import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { RequestOptions } from "node:https";
import type { UserEntry } from "./connection.ts";

/** Gives the credentials of a kubeconfig's `auth-provider`, such as `oidc`, and refreshes them when they expire. */
export function authProviderLogin(authProvider: UserEntry["auth-provider"]): () => Promise<RequestOptions> {
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: [],
    users: [{ name: "user", authProvider }],
    contexts: [{ name: "context", cluster: "none", user: "user" }],
    currentContext: "context",
  });
  return async () => {
    const options: RequestOptions = { headers: {} };
    await config.applyToHTTPSOptions(options);
    const { headers, cert, key } = options;
    return { headers, ...(cert && { cert, key }) };
  };
}
