import type * as k8s from "@kubernetes/client-node/dist/gen/models/all.js";
import type { Builtin } from "./builtin-kinds.ts";
import type { Kind } from "./kind.ts";
import type { KubeObject } from "./object.ts";

/** The streams of a container that `kubectl exec` or `kubectl attach` asks for. */
interface Streams {
  container?: string;
  stdin?: boolean;
  stdout?: boolean;
  stderr?: boolean;
  tty?: boolean;
}

/** What a request to each subresource of a `T` carries. Its `metadata` has the name and namespace of the `T`. */
export interface Subresources<T> {
  status: T;
  ephemeralcontainers: T;
  resize: T;
  scale: Builtin<k8s.V1Scale>;
  eviction: Builtin<k8s.V1Eviction>;
  exec: KubeObject & Streams & { command: string[] };
  attach: KubeObject & Streams;
  portforward: KubeObject & { ports?: number[] };
}

/** How a subresource is called, and the type of what is sent, unless that is the whole parent. */
interface Call {
  operation: "CREATE" | "UPDATE" | "CONNECT";
  sent?: Pick<Kind, "apiVersion" | "kind">;
}

export const scaleType = { apiVersion: "autoscaling/v1", kind: "Scale" };

const connecting = (kind: string): Call => ({ operation: "CONNECT", sent: { apiVersion: "v1", kind } });
const calls: Record<keyof Subresources<unknown>, Call> = {
  status: { operation: "UPDATE" },
  ephemeralcontainers: { operation: "UPDATE" },
  resize: { operation: "UPDATE" },
  scale: { operation: "UPDATE", sent: scaleType },
  eviction: { operation: "CREATE", sent: { apiVersion: "policy/v1", kind: "Eviction" } },
  exec: connecting("PodExecOptions"),
  attach: connecting("PodAttachOptions"),
  portforward: connecting("PodPortForwardOptions"),
};

/** One subresource of one kind. */
export interface Subresource extends Call {
  name: string;
  parent: Kind;
}

export function isPod({ group, plural }: Kind): boolean {
  return group === "" && plural === "pods";
}

/**
 * Names a subresource, for `defineHandler`. A CONNECT, such as `exec`, reaches rules as a `create`, which is also its
 * verb in RBAC.
 * @example defineHandler(subresourceOf(kinds.Pod, "exec"), { rules: [noShells] })
 */
export function subresourceOf<T extends KubeObject, Name extends keyof Subresources<T>>(
  parent: Kind<T>,
  name: Name,
): Kind<Subresources<T>[Name] & KubeObject> {
  if (!Object.hasOwn(calls, name)) throw new Error(`"${name}" is no subresource: use ${Object.keys(calls).join(", ")}`);
  const call = calls[name];
  const isServed = name === "status" ? parent.hasStatus : name === "scale" || isPod(parent);
  if (!isServed) throw new Error(`${parent.kind} has no subresource ${name}`);
  const sent = call.sent && { ...call.sent, definition: undefined, importedSchema: undefined, trim: undefined };
  const kind = { ...parent, ...sent, subresource: { ...call, name, parent } };
  return kind as unknown as Kind<Subresources<T>[Name] & KubeObject>;
}

/** The subresource that `subresourceOf` made this kind for, if it did. */
export function subresourceIn(kind: Kind): Subresource | undefined {
  return (kind as { subresource?: Subresource }).subresource;
}
