// What a user's unit test does: prints the verdict on a note with the text in the first argument.
import { admit } from "kube-gatehouse/testing";
import { noteHandler } from "./notes.ts";

const { allowed, findings, object } = await admit(noteHandler(5, "drafts"), {
  object: { metadata: { namespace: "default", name: "a" }, spec: { text: process.argv[2] } },
  cluster: [{ apiVersion: "v1", kind: "Namespace", metadata: { name: "boards" } }],
});
console.log(JSON.stringify({ allowed, rules: findings.map(({ rule }) => rule), spec: object.spec }));
