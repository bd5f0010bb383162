import { schema, type ObjectOf } from "kube-gatehouse";
import { defineLosslessKind, port, status, unchanged, view, type Whole } from "./lossless.ts";

const { array, map, object, optional, string } = schema;
const group = "specs.smi-spec.io";

const matchFields = { name: optional(string()), methods: optional(array(string())), pathRegex: optional(string()) };
const matches = optional(array(object({ ...matchFields, headers: optional(map(string())) })));
const httpFields = { spec: optional(object({ matches })), status };
const httpSchema = object(httpFields);
const http: Whole<typeof httpSchema> = {
  schema: httpSchema,
  identify: ({ name, pathRegex, methods }) => name ?? [pathRegex, methods],
};

export const HTTPRouteGroup = defineLosslessKind({
  names: { group, kind: "HTTPRouteGroup", plural: "httproutegroups", shortNames: ["htr"] },
  whole: http,
  hub: view(http, { version: "v1alpha4", fields: httpFields, lift: unchanged, show: unchanged }),
  spokes: [
    view(http, {
      version: "v1alpha1",
      fields: { matches: optional(array(object(matchFields))), status },
      lift: ({ matches, status }) => ({ spec: matches && { matches }, status }),
      show: ({ spec, status }) => ({ matches: spec?.matches?.map(({ headers: _headers, ...match }) => match), status }),
    }),
    view(http, {
      version: "v1alpha2",
      fields: { matches, status },
      lift: ({ matches, status }) => ({ spec: matches && { matches }, status }),
      show: ({ spec, status }) => ({ matches: spec?.matches, status }),
    }),
    view(http, {
      version: "v1alpha3",
      fields: { spec: object({ matches }), status },
      lift: unchanged,
      show: ({ spec = {}, status }) => ({ spec, status }),
    }),
  ],
});
export type HTTPRouteGroup = ObjectOf<typeof HTTPRouteGroup>;

const portMatch = object({ name: optional(string()), ports: optional(array(port)) });
const portFields = { spec: optional(object({ matches: optional(portMatch) })), status };
const ports = { schema: object(portFields) };
const portHub = view(ports, { version: "v1alpha4", fields: portFields, lift: unchanged, show: unchanged });

export const TCPRoute = defineLosslessKind({
  names: { group, kind: "TCPRoute", plural: "tcproutes", shortNames: ["tr"] },
  whole: ports,
  hub: portHub,
  spokes: [
    ...["v1alpha1", "v1alpha2"].map((version) =>
      view(ports, { version, fields: { status }, lift: unchanged, show: ({ status }) => ({ status }) }),
    ),
    view(ports, {
      version: "v1alpha3",
      fields: { spec: optional(object({})), status },
      lift: unchanged,
      show: ({ spec, status }) => ({ spec: spec && {}, status }),
    }),
  ],
});
export type TCPRoute = ObjectOf<typeof TCPRoute>;

export const UDPRoute = defineLosslessKind({
  names: { group, kind: "UDPRoute", plural: "udproutes", shortNames: ["ur"] },
  whole: ports,
  hub: portHub,
  spokes: [],
});
export type UDPRoute = ObjectOf<typeof UDPRoute>;
