// The floor: a bare Fastify TLS route that parses a review and allows it. Like gatehouse, it answers the reviews of
// one turn of the event loop together, which is faster than answering each as it comes.
import { readFileSync } from "node:fs";
import Fastify from "fastify";

const [port, keyPairFile] = process.argv.slice(2);
const waiting = [];

function answerAll() {
  const batch = waiting.splice(0);
  const answers = batch.map(({ request }) => {
    const response = { uid: JSON.parse(request.body.toString()).request.uid, allowed: true };
    return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response });
  });
  batch.forEach(({ reply }, index) =>
    reply.header("content-type", "application/json; charset=utf-8").send(answers[index]),
  );
}

const app = Fastify({ https: JSON.parse(readFileSync(keyPairFile, "utf8")) });
app.addContentTypeParser("application/json", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
app.post("/*", (request, reply) => {
  if (waiting.push({ request, reply }) === 1) setImmediate(answerAll);
});
await app.listen({ host: "127.0.0.1", port: Number(port) });
