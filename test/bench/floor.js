// The floor: a bare Fastify TLS route that parses a review and allows it.
import { readFileSync } from "node:fs";
import Fastify from "fastify";

const [port, keyPairFile] = process.argv.slice(2);
const app = Fastify({ https: JSON.parse(readFileSync(keyPairFile, "utf8")) });
app.post("/*", async ({ body }) => ({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  response: { uid: body.request.uid, allowed: true },
}));
await app.listen({ host: "127.0.0.1", port: Number(port) });
