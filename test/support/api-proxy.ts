import { readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { dirname, join } from "node:path";
import type { ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";

export interface Seen {
  method: string;
  url: string;
  isWatch: boolean;
}

/** Return true from an interceptor to keep the request from the API server: answer it yourself, or never. */
export type Interceptor = (seen: Seen, response: http.ServerResponse) => boolean | void;

/** Stands between an operator and the API server, to count, delay, break or silence its calls. */
export async function startApiProxy(plane: ControlPlane) {
  const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  const { server: upstream, "certificate-authority": caFile } = config.clusters[0].cluster;
  const agent = new https.Agent({ keepAlive: true, ca: readFileSync(caFile) });
  const ca = await issueCa("proxy", Date.now());
  const watches = new Set<{ response: http.ServerResponse; silent: boolean }>();
  const [connections, silenced] = [new Set<Socket>(), new WeakSet<Socket>()];
  const proxy = {
    kubeconfig: "",
    requests: [] as Seen[],
    handshakes: 0,
    watchDelayMs: 0,
    intercept: undefined as Interceptor | undefined,
    /** Calls that change something, less permission checks and leader Lease renewals. */
    writes: () => proxy.requests.filter(({ method, url }) => method !== "GET" && !/selfsubject|-leader/.test(url)),
    /** The open watches stay open, and never deliver anything again. */
    silenceWatches: () => watches.forEach((watch) => (watch.silent = true)),
    /** As when a load balancer forgets them: no open connection answers again, and new ones work. */
    silenceConnections: () => connections.forEach((socket) => silenced.add(socket)),
    resetConnections: () => connections.forEach((socket) => socket.destroy()),
    resetWatches: () => watches.forEach(({ response }) => response.destroy()),
    /** Ends the open watches with this event. */
    endWatchesWith: (event: object) => watches.forEach(({ response }) => response.end(`${JSON.stringify(event)}\n`)),
    close() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };

  const server = https.createServer(await issueLeaf(ca, ["127.0.0.1"], Date.now()), (request, response) => {
    const { method = "GET", url = "", headers } = request;
    const seen = { method, url, isWatch: url.includes("watch=true") };
    proxy.requests.push(seen);
    if (silenced.has(request.socket) || proxy.intercept?.(seen, response)) return;
    const watch = { response, silent: false };
    // Timers of one length fire in order, so delayed events keep theirs.
    const relay = (send: () => void) => {
      const isSilent = () => watch.silent || silenced.has(request.socket);
      const guarded = () => isSilent() || response.writableEnded || response.destroyed || send();
      if (seen.isWatch && proxy.watchDelayMs > 0) setTimeout(guarded, proxy.watchDelayMs);
      else guarded();
    };
    const outgoing = https.request(upstream + url, { method, headers, agent }, (answer) => {
      if (silenced.has(request.socket)) return void answer.on("error", () => {}).resume();
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      if (seen.isWatch) watches.add(watch);
      answer.on("data", (chunk) => relay(() => response.write(chunk)));
      answer.on("end", () => relay(() => response.end()));
      answer.on("error", () => relay(() => response.destroy()));
    });
    outgoing.on("error", () => relay(() => response.destroy()));
    response.on("close", () => {
      watches.delete(watch);
      if (!response.writableFinished || seen.isWatch) outgoing.destroy();
    });
    request.pipe(outgoing);
  });
  server.keepAliveTimeout = 120_000;
  server.on("secureConnection", (socket) => {
    proxy.handshakes++;
    connections.add(socket.once("close", () => connections.delete(socket)));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));

  const { port } = server.address() as { port: number };
  config.clusters[0].cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority-data": btoa(ca.cert) };
  proxy.kubeconfig = join(dirname(plane.kubeconfig), `proxy-${port}.kubeconfig`);
  writeFileSync(proxy.kubeconfig, JSON.stringify(config));
  return proxy;
}

export type ApiProxy = Awaited<ReturnType<typeof startApiProxy>>;
