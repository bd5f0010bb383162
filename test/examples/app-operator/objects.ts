export const oam = { "app.oam.dev/name": "shop", "app.oam.dev/component": "web" };

/** An object of the application "shop", in the namespace "ns". */
export function object(kind: { apiVersion: string; kind: string }, spec: object = {}, metadata: object = {}): any {
  const defaults = { namespace: "ns", name: "it", uid: "u1", labels: oam };
  return { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { ...defaults, ...metadata }, spec };
}

export const names = (list: readonly any[]) => list.map((entry) => entry.metadata?.name ?? entry.name);
