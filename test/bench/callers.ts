// Callers that cost this process next to nothing, so that an offender's large objects do not delay its bystander here.
import { readFileSync } from "node:fs";
import https from "node:https";
import type { ControlPlane } from "kube-gatehouse/testing";
import { namespace } from "../support/objects.ts";
import { kubectl } from "../support/workload.ts";
import type { Workload } from "./workloads.ts";

export interface Answer {
  /** It is 0 if the connection failed. */
  status: number;
  /** The beginning of the body. */
  text: string;
}

function call(url: string, options: https.RequestOptions, body?: string | Buffer) {
  return new Promise<Answer>((resolve) => {
    const failed = (error: Error) => resolve({ status: 0, text: error.message });
    const request = https.request(url, options, (response) => {
      let text = "";
      response.on("data", (chunk: Buffer) => (text += chunk.toString("utf8", 0, 1000 - Math.min(1000, text.length))));
      response.on("error", failed).on("end", () => resolve({ status: response.statusCode!, text }));
    });
    request.on("error", failed).end(body);
  });
}

const json = { "content-type": "application/json" };
const webhookAgent = new https.Agent({ keepAlive: true, rejectUnauthorized: false });

const developer = { username: "developer", name: "default" };

/** Sends one review straight to a server, as a dry run, so that it leaves no admitted write behind. */
export function sendReview(url: string, { path, body }: Workload, { username, name } = developer) {
  const review = body
    .replaceAll("@N@", "0")
    .replace('"dryRun":false', '"dryRun":true')
    .replace('"username":"developer"', `"username":"${username}"`)
    .replaceAll('"namespace":"default"', `"namespace":"${name}"`);
  return call(url + path, { method: "POST", headers: json, agent: webhookAgent }, review);
}

/** A ServiceAccount in a namespace of its own, which may write every kind of ours. */
export async function addTenant(plane: ControlPlane, name: string) {
  const metadata = { name, namespace: name };
  const rbac = "rbac.authorization.k8s.io";
  const items = [
    namespace(name),
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRole",
      metadata: { name },
      rules: [
        { apiGroups: ["terraform.appvia.io", "kube-gatehouse.io"], resources: ["*"], verbs: ["create", "delete"] },
      ],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    },
  ];
  await kubectl(plane, "create -f -", { apiVersion: "v1", kind: "List", items });
  const token = (await kubectl(plane, `create token ${name} -n ${name}`)).trim();
  const { server, "certificate-authority": ca } = JSON.parse(readFileSync(plane.kubeconfig, "utf8")).clusters[0]
    .cluster;
  const agent = new https.Agent({ keepAlive: true, ca: readFileSync(ca) });
  const options = { agent, headers: { ...json, authorization: `Bearer ${token}` } };
  const urlOf = ({ apiVersion, kind, metadata: { namespace: inside } }: any) =>
    `${server}/apis/${apiVersion}${inside ? `/namespaces/${name}` : ""}/${kind.toLowerCase()}s`;

  /** Encodes the object once, and gives the function that creates it in the tenant's namespace. */
  function creating(object: any, query = "") {
    const body = Buffer.from(JSON.stringify({ ...object, metadata: { ...object.metadata, namespace: undefined } }));
    return () => call(urlOf(object) + query, { ...options, method: "POST" }, body);
  }
  return {
    name,
    username: `system:serviceaccount:${name}:${name}`,
    creating,
    dryRunning: (object: any) => creating(object, "?dryRun=All"),
    create: (object: any) => creating(object)(),
    delete: (object: any, query = "") =>
      call(`${urlOf(object)}/${object.metadata.name}${query}`, { ...options, method: "DELETE" }),
  };
}

export type Tenant = Awaited<ReturnType<typeof addTenant>>;
