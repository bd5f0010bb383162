import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import type { ControlPlane } from "kube-gatehouse/testing";
import { parseJson, stringifyJson } from "../../runtime/base/json.ts";

export interface Answer {
  ok: boolean;
  status: number;
  body: any;
  /** The error's message, or "". */
  message: string;
  warnings: string[];
}

/** Raw calls, for tests that need warnings, dry runs or a refusal as a value. With no token, as the administrator. */
export function apiOf(plane: ControlPlane, token?: string) {
  const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  const { server, "certificate-authority": caFile } = config.clusters[0].cluster;
  const agent = new https.Agent({ keepAlive: true, ca: readFileSync(caFile) });

  async function call(method: string, path: string, body?: unknown): Promise<Answer> {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { authorization: `Bearer ${token ?? config.users[0].user.token}`, "content-type": type };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = https.request(server + path, { method, agent, headers }, resolve);
      request.on("error", reject).end(body === undefined ? undefined : stringifyJson(body));
    });
    const status = response.statusCode!;
    const warnings = response.headersDistinct["warning"] ?? [];
    const content = await text(response);
    // A path that is not served, such as that of a CRD created a moment ago, is answered in plain text.
    const isJson = response.headers["content-type"]?.startsWith("application/json");
    const answer: any = isJson ? parseJson(content) : { message: content };
    return { ok: status < 300, status, body: answer, message: status < 300 ? "" : answer.message, warnings };
  }

  function collection({ apiVersion, kind, metadata }: any) {
    const plural = kind === "Policy" ? "policies" : `${kind.toLowerCase()}s`;
    const inside = metadata?.namespace ? `/namespaces/${metadata.namespace}` : "";
    return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${inside}/${plural}`;
  }
  const one = (object: any) => `${collection(object)}/${object.metadata.name}`;

  const api = {
    call,
    create: (object: any, query = "") => call("POST", collection(object) + query, object),
    dryRun: (object: any) => api.create(object, "?dryRun=All"),
    get: (object: any) => call("GET", one(object)),
    list: async (like: any): Promise<any[]> => (await call("GET", collection(like))).body.items,
    replace: (object: any) => call("PUT", one(object), object),
    patch: (object: any, patch: unknown, suffix = "") => call("PATCH", one(object) + suffix, patch),
    delete: (object: any) => call("DELETE", one(object)),
    /** Creates each in turn, and throws if one is refused. */
    async given(...objects: any[]) {
      for (const object of objects) {
        const { ok, message } = await api.create(object);
        if (!ok) throw new Error(message);
      }
    },
    /** Deletes every object of our kinds, users before what they use. */
    async clear() {
      for (const kind of ["CloudResource", "Configuration", "Revision", "Policy", "Context", "Provider"]) {
        for (const object of await api.list({ apiVersion: "terraform.appvia.io/v1alpha1", kind })) {
          if (object.metadata.finalizers) await api.patch(object, { metadata: { finalizers: null } });
          const { ok, status, message } = await api.delete(object);
          if (!ok && status !== 404) throw new Error(message);
        }
      }
    },
  };
  return api;
}

export type Api = ReturnType<typeof apiOf>;
