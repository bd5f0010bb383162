// The fields keep the names that they have in a kubeconfig. Every path in them is absolute.

/** A kubeconfig's `cluster`: where the API server is, and how to trust it. */
export interface ClusterEntry {
  server?: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  extensions?: { name: string; extension: unknown }[];
}

/** A kubeconfig's `user`: how to prove who we are, and whom to act as. */
export interface UserEntry {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  exec?: ExecEntry;
  "auth-provider"?: { name: string; config?: Record<string, unknown> };
  as?: string;
  "as-uid"?: string;
  "as-groups"?: string[];
  "as-user-extra"?: Record<string, string[]>;
}

/** A user's `exec`: a program that prints credentials. */
export interface ExecEntry {
  command: string;
  apiVersion?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
}

/** One context of a kubeconfig with its cluster and its user, or the same for a Pod's service account. */
export interface Connection {
  /** The context's name. A Pod's account has none. */
  context: string | undefined;
  server: URL;
  namespace: string | undefined;
  cluster: ClusterEntry;
  user: UserEntry;
}
