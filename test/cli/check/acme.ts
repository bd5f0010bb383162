import { defineHandler, defineIndex, defineKind, defineSpoke, kinds, schema, type Operator } from "kube-gatehouse";

// A small operator that shares nothing with gatehouse's own kinds.

const { object, optional, string, integer, boolean, raw } = schema;
const names = { group: "acme.example", version: "v1" };

export const Vault = defineKind({
  ...names,
  kind: "Vault",
  plural: "vaults",
  scope: "Cluster",
  fields: { spec: object({ region: string(), isDefault: optional(boolean()), secret: optional(string()) }) },
});

export const Backup = defineKind({
  ...names,
  kind: "Backup",
  plural: "backups",
  scope: "Namespaced",
  fields: {
    spec: object({
      vault: string(),
      keep: optional(integer({ minimum: 1 })),
      claim: optional(string()),
      notes: optional(raw()),
    }),
    status: optional(object({ phase: string() })),
  },
  spokes: [
    defineSpoke({
      version: "v1alpha1",
      fields: { spec: object({ target: optional(string()), copies: integer() }) },
      toHub: ({ metadata, spec }) => ({ metadata, spec: { vault: spec.target!, keep: spec.copies } }),
      fromHub: ({ metadata, spec }: any) => ({ metadata, spec: { target: spec.vault, copies: spec.keep } }),
    }),
  ],
});

const marked = defineIndex(Vault, ({ metadata }) => [metadata.labels?.["default"]]);

const vaults = defineHandler(Vault, {
  reads: [kinds.Secret],
  mutations: [
    {
      id: "vault/label",
      description: "Labels the default Vault.",
      mutate({ object: { metadata, spec } }) {
        if (spec?.isDefault) metadata.labels = { ...metadata.labels, default: "true" };
      },
    },
  ],
  rules: [
    {
      id: "vault/region",
      description: "The region is open.",
      fix: "Choose another region.",
      check: ({ object }) =>
        object.spec.region === "closed" ? { field: "spec.region", message: "is closed" } : undefined,
    },
    {
      id: "vault/token",
      severity: "warn",
      description: "Its Secret has a token.",
      async check({ object: { spec } }, cluster) {
        if (!spec.secret) return;
        const secret = await cluster.get(kinds.Secret, { namespace: "default", name: spec.secret });
        if (atob(secret?.data?.["token"] ?? "").length < 3) return { field: "spec.secret", message: "has no token" };
      },
    },
  ],
  unique: [
    {
      id: "vault/one-default",
      description: "There is one default.",
      field: "spec.isDefault",
      key: ({ spec }) => (spec.isDefault ? "the default Vault" : undefined),
    },
  ],
});

const backups = (most: number) =>
  defineHandler(Backup, {
    reads: [Vault],
    skipNamespaces: ["kube-system"],
    mutations: [
      {
        id: "backup/default-vault",
        description: "Fills in the default Vault.",
        sets: ["spec.vault"],
        async mutate({ object: { spec } }, cluster) {
          if (spec && !spec.vault)
            spec.vault = (await cluster.list(Vault, { where: marked("true") }))[0]?.metadata.name;
        },
      },
    ],
    rules: [
      {
        id: "backup/vault-exists",
        description: "Its Vault exists.",
        async check({ object: { spec } }, cluster) {
          if (!spec.vault || !(await cluster.get(Vault, { name: spec.vault }))) {
            return { field: "spec.vault", message: `no Vault is named ${spec.vault}` };
          }
        },
      },
      {
        id: "backup/keep",
        description: "It keeps few copies.",
        check: ({ object }) =>
          (object.spec.keep ?? 0) > most ? { field: "spec.keep", message: "is too many" } : undefined,
      },
      {
        id: "backup/claim-writable",
        description: "Its claim can be written.",
        async check({ object: { metadata, spec } }, cluster) {
          if (!spec.claim) return;
          const claim = await cluster.get(kinds.PersistentVolumeClaim, { ...metadata, name: spec.claim });
          if (!claim?.spec?.accessModes?.some((mode) => mode.includes("Write"))) {
            return { field: "spec.claim", message: "cannot be written" };
          }
        },
      },
    ],
  });

export const acme: Operator<any> = {
  name: "acme",
  flags: { "most-copies": { description: "the most copies to keep", default: 10 } },
  configure: ({ flags }) => ({ handlers: [vaults, backups(Number(flags["most-copies"]))] }),
};

const apiVersion = "acme.example/v1";
export const vault = (name: string, spec = {}) => ({
  apiVersion,
  kind: "Vault",
  metadata: { name },
  spec: { region: "north", ...spec },
});
export const backup = (name: string, spec: object = {}, metadata = {}) => ({
  apiVersion,
  kind: "Backup",
  metadata: { name, ...metadata },
  spec,
});
export const core = (kind: string, name: string, rest = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name },
  ...rest,
});
