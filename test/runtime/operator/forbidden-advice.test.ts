import { expect, test } from "vitest";
import { defineController, defineHandler, defineKind, kinds, schema } from "../../../index.ts";
import { forbiddenAdvice, type Caller } from "../../../runtime/operator/forbidden-advice.ts";
import { assemble } from "../../../runtime/operator/operator.ts";
import { withDefaults } from "../../../runtime/operator/options.ts";

const names = { group: "acme.example", version: "v1", scope: "Namespaced" } as const;
const Backup = defineKind({ ...names, kind: "Backup", plural: "backups", fields: { size: schema.integer() } });
const rules = [{ id: "backup/any", description: "", check() {} }];
const assembly = assemble(
  {
    name: "acme",
    handlers: [defineHandler(Backup, { reads: [{ kind: kinds.Secret, namespace: "vault", name: "keys" }], rules })],
    controllers: [defineController(kinds.Service, { name: "service", reconcile() {} })],
  },
  {},
);

function refusal(verb: string, resource: string, group = "", namespace = "shop", name = "a") {
  const subject = `${[resource.split("/")[0], group].filter(Boolean).join(".")}${name && ` "${name}"`}`;
  const where = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
  return `a call: ${subject} is forbidden: User "u" cannot ${verb} resource "${resource}" in API group "${group}" ${where}`;
}

const applyRoles = 'apply the output of "acme manifests rbac", given the same flags';

test.each<[Caller, string, string | undefined]>([
  ["handler", refusal("get", "pods"), `add kinds.Pod to the handler's "reads"`],
  ["handler", refusal("list", "nodes", "", "", ""), `add kinds.Node to the handler's "reads"`],
  ["handler", refusal("list", "backups", "acme.example", "", ""), `add Backup to the handler's "reads"`],
  ["handler", refusal("get", "cats", "x.example"), `add the kind of cats.x.example to the handler's "reads"`],
  ["handler", refusal("get", "secrets", "", "shop", "keys"), `add kinds.Secret to the handler's "reads"`],
  ["handler", refusal("get", "secrets", "", "vault", "other"), `add kinds.Secret to the handler's "reads"`],
  ["handler", refusal("get", "secrets", "", "vault", "keys"), applyRoles],
  ["runtime", refusal("watch", "services", "", "", ""), applyRoles],
  ["runtime", refusal("get", "namespaces", "", ""), undefined],
  [
    "controller",
    refusal("get", "jobs", "batch"),
    `add kinds.Job to the controller's "reads", or { kind: kinds.Job, verbs: ["get"] } to "permissions"`,
  ],
  [
    "controller",
    refusal("patch", "services"),
    `add { kind: kinds.Service, verbs: ["patch"] } to "permissions", or kinds.Service to "owns" if the object is a child`,
  ],
  [
    "controller",
    refusal("patch", "pods/status"),
    `add { kind: kinds.Pod, verbs: ["patch"], subresource: "status" } to "permissions"`,
  ],
  ["controller", 'create Pod a/b: pods "b" is forbidden: exceeded quota: pods', undefined],
  ["controller", 'delete Pod a/b: admission webhook "x" denied the request: no', undefined],
])("for a %s that is told %s", (caller, message, advice) => {
  expect(forbiddenAdvice(message, caller, assembly, withDefaults({}))).toBe(advice);
});
