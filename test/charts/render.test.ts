import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual, promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { gatehouse } from "../../gatehouse.ts";
import { assemble } from "../../runtime/operator/operator.ts";
import { parseSettings } from "../../runtime/operator/settings.ts";
import {
  chart,
  containerOf,
  helm,
  lacksHelm,
  leavesOf,
  objectsIn,
  ofKind,
  optionSets,
  render,
  template,
} from "../support/chart.ts";
import { codeBlockIn, sectionOf } from "../support/markdown.ts";

const rules = assemble(gatehouse, {}).handlers.flatMap(({ plan }) => plan.documented);
const enforcedRule = rules.find(({ alwaysEnforced }) => alwaysEnforced)!.id;
const relaxableRule = rules.find(({ alwaysEnforced }) => !alwaysEnforced)!.id;

/** What the command says it needs, given the rendered Deployment's own arguments. */
async function declared(set: string, objects: any[]) {
  const port = `--service-port=${ofKind(objects, "Service").spec.ports[0].port}`;
  const args = ["dist/main.js", "manifests", set, port, ...containerOf(objects).args.slice(1)];
  return objectsIn((await promisify(execFile)(process.execPath, args)).stdout);
}

/** One line for each thing that the roles allow, however their rules are grouped. */
function grantsOf(objects: any[]): string[] {
  const grants = new Set<string>();
  for (const { kind, metadata, rules = [] } of objects) {
    for (const { apiGroups, resources, verbs, resourceNames = [""] } of rules) {
      const on = `${kind} ${metadata.namespace ?? "-"} ${apiGroups}/${resources}`;
      for (const verb of verbs) for (const name of resourceNames) grants.add(`${on} ${verb} ${name}`);
    }
  }
  return [...grants].filter((grant) => grant.endsWith(" ") || !grants.has(grant.replace(/\S+$/, ""))).sort();
}

const webhooksOf = (objects: any[]) =>
  objects
    .flatMap(({ kind, metadata, webhooks = [] }) =>
      webhooks.map((webhook: any) => ({ ...webhook, in: `${kind}/${metadata.name}` })),
    )
    .sort((a, b) => `${a.in}${a.name}`.localeCompare(`${b.in}${b.name}`));

describe.skipIf(lacksHelm).each(Object.entries(optionSets))("with %s", (_name, values: any) => {
  test("helm lint --strict passes", async () => {
    expect(await helm(["lint", "--strict", chart], { values })).toContain("0 chart(s) failed");
  });

  test("two renders are the same bytes, and hold no key or bundle", async () => {
    const first = await template(values);
    expect(await template(values)).toBe(first);
    expect(first).not.toMatch(/caBundle|BEGIN |kind: Secret|RELEASE_NAMESPACE/);
  });

  test("the roles grant just what the Deployment's arguments need", async () => {
    const objects = await render(values);
    const grants = grantsOf(objects);
    expect(grants).toEqual(grantsOf(await declared("rbac", objects)));
    expect(grants.filter((grant) => grant.includes("*"))).toEqual([]);
    const secretsElsewhere = (grant: string) =>
      grant.includes("/secrets ") && !grant.startsWith("Role terraform-system ");
    expect(grants.filter(secretsElsewhere)).toEqual([]);
  });

  test("the webhooks are those that the Deployment's arguments serve", async () => {
    const objects = await render(values);
    const { annotations: _annotations, ...overrides } = values.webhooks ?? {};
    const served = webhooksOf(await declared("webhooks", objects));
    expect(webhooksOf(objects)).toEqual(served.map((webhook) => ({ ...webhook, ...overrides })));
  });
});

describe.skipIf(lacksHelm)("the chart", () => {
  test("has every value changed by one of the option sets", () => {
    const defaults = leavesOf(parse(readFileSync(`${chart}/values.yaml`, "utf8")));
    const changed = Object.values(optionSets).flatMap((values) => leavesOf(values));
    const untried = defaults.filter(
      ([path, preset]) =>
        !changed.some(([set, value]) => `${set}.`.startsWith(`${path}.`) && !isDeepStrictEqual(value, preset)),
    );
    // A move renders two installations' roles, and has tests of its own.
    expect(untried).toEqual([["movingFrom", ""]]);
  });

  test("cannot block its own return: it reviews only its own kinds, new apply Jobs, and deletes of non-system Namespaces", async () => {
    const webhooks = webhooksOf(await render({ enableNamespaceProtection: true }));
    const isOwn = ({ rules }: any) =>
      rules.every(({ apiGroups }: any) => ["terraform.appvia.io", "kube-gatehouse.io"].includes(`${apiGroups}`));
    expect(JSON.stringify(webhooks)).not.toContain("*");
    expect(webhooks.filter(isOwn).filter((webhook) => webhook.namespaceSelector)).toEqual([]);
    const values = ["kube-node-lease", "kube-public", "kube-system"];
    expect(webhooks.filter((webhook) => !isOwn(webhook))).toMatchObject([
      {
        rules: [{ apiGroups: ["batch"], resources: ["jobs"], operations: ["CREATE"] }],
        namespaceSelector: { matchExpressions: [{ operator: "In", values: ["terraform-system"] }] },
        objectSelector: { matchExpressions: [{ key: "terraform.appvia.io/stage", values: ["apply"] }] },
      },
      {
        rules: [{ apiGroups: [""], resources: ["namespaces"], operations: ["DELETE"] }],
        namespaceSelector: { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values }] },
      },
    ]);
  });

  test.each(["default", "123", "no"])("can go in a namespace named %s", async (namespace) => {
    const objects = await render({ ...optionSets["monitoring"], enableNamespaceProtection: true }, namespace);
    const identities = objects.map(({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`);
    expect(identities).toEqual([...new Set(identities)]);
    expect(new Set(objects.map(({ metadata }) => metadata.namespace))).toEqual(
      new Set([undefined, "default", namespace]),
    );
    expect(grantsOf(objects)).toEqual(grantsOf(await declared("rbac", objects)));
    expect(webhooksOf(objects)).toEqual(webhooksOf(await declared("webhooks", objects)));
  });

  test("holds no CRD of Terranetes's, even where nothing can be looked up", async () => {
    const crds = objectsIn(await helm(["template", "admission", chart, "--include-crds"])).filter(
      ({ kind }) => kind === "CustomResourceDefinition",
    );
    expect(crds.map(({ spec }) => spec.group)).toEqual(["kube-gatehouse.io", "kube-gatehouse.io"]);
  });

  test("in a namespace of its own, only reads in Terranetes's, and gates the Jobs there", async () => {
    const objects = await render({ terraformNamespace: "terraform-system" }, "gatehouse-system");
    expect(grantsOf(objects)).toEqual(grantsOf(await declared("rbac", objects)));
    expect(webhooksOf(objects)).toEqual(webhooksOf(await declared("webhooks", objects)));
    expect(grantsOf(objects).filter((grant) => grant.includes(" terraform-system "))).toEqual(
      ["secrets", "serviceaccounts"].flatMap((resource) =>
        ["get", "list", "watch"].map((verb) => `Role terraform-system /${resource} ${verb} `),
      ),
    );
  });

  test("during a move, calls the old replicas, and has a certificate for both Services", async () => {
    const objects = await render(
      { ...optionSets["cert-manager"], terraformNamespace: "old", movingFrom: "old" },
      "new",
    );
    expect(new Set(webhooksOf(objects).map(({ clientConfig }) => clientConfig.service.namespace))).toEqual(
      new Set(["old"]),
    );
    expect(objects.flatMap(({ spec }) => spec?.dnsNames ?? [])).toEqual(["gatehouse.new.svc", "gatehouse.old.svc"]);
  });

  test("keeps two replicas up through a rollout or a drain", async () => {
    const objects = await render();
    const { spec } = ofKind(objects, "Deployment");
    expect(spec).toMatchObject({ replicas: 2, strategy: { rollingUpdate: { maxUnavailable: 0 } } });
    expect(spec.template.spec.topologySpreadConstraints).toMatchObject([
      { topologyKey: "kubernetes.io/hostname", labelSelector: spec.selector },
      { topologyKey: "topology.kubernetes.io/zone", labelSelector: spec.selector },
    ]);
    expect(ofKind(objects, "PodDisruptionBudget").spec).toMatchObject({ maxUnavailable: 1, selector: spec.selector });
  });

  test("on the host's network, frees a node's ports before a new replica needs them", async () => {
    const { spec } = ofKind(await render({ hostNetwork: true }), "Deployment");
    expect(spec.strategy.rollingUpdate).toEqual({ maxSurge: 0, maxUnavailable: 1 });
    expect(spec.template.spec).toMatchObject({ hostNetwork: true, dnsPolicy: "ClusterFirstWithHostNet" });
  });

  test("by default admits every caller to its Pods' ports, so that a deny-all beside it shuts none", async () => {
    const objects = await render();
    const { podSelector, ingress } = ofKind(objects, "NetworkPolicy").spec;
    expect(podSelector).toEqual(ofKind(objects, "Deployment").spec.selector);
    expect(ingress).toEqual(
      containerOf(objects).ports.map(({ name }: any) => ({ ports: [{ port: name, protocol: "TCP" }] })),
    );
  });

  test("takes the switch-over guide's values, which are the same for Helm and for Argo CD", async () => {
    const values = parse(codeBlockIn(sectionOf("docs/terranetes.md", "Switch over"), "yaml"));
    const application = parse(codeBlockIn(sectionOf("docs/terranetes.md", "With Argo CD or Flux"), "yaml"));
    expect(application.spec.source).toMatchObject({ path: chart });
    expect(application.spec.source.helm.valuesObject).toEqual(values);
    expect(containerOf(await render(values)).args).toEqual(
      expect.arrayContaining(["--controllers=run", "--enable-auto-approval=true"]),
    );
  });

  test("passes the Pod's values through", async () => {
    const { podLabels, podAnnotations, resources, nodeSelector, tolerations, affinity, ...values } = optionSets[
      "pods"
    ] as any;
    const { topologySpreadConstraints, priorityClassName } = values;
    expect(ofKind(await render(optionSets["pods"]), "Deployment").spec.template).toMatchObject({
      metadata: { labels: podLabels, annotations: podAnnotations },
      spec: {
        nodeSelector,
        tolerations,
        affinity,
        topologySpreadConstraints,
        priorityClassName,
        imagePullSecrets: [{ name: "registry" }],
        terminationGracePeriodSeconds: 65,
        securityContext: { runAsUser: 1000660000 },
        containers: [
          {
            image: `registry.example/kube-gatehouse:1.0@${values.image.digest}`,
            args: expect.arrayContaining(["--shutdown-delay=40s", "--lookups=live"]),
            resources,
          },
        ],
      },
    });
  });

  test("opens each port only to its own peers", async () => {
    const { networkPolicy } = optionSets["network"] as any;
    const on = (port: string) => [{ port, protocol: "TCP" }];
    expect(ofKind(await render(optionSets["network"]), "NetworkPolicy").spec.ingress).toEqual([
      { ports: on("health") },
      { ports: on("metrics"), from: networkPolicy.metricsFrom },
      { ports: on("webhooks"), from: networkPolicy.webhooksFrom },
    ]);
  });

  test.each(["cert-manager", "cert-manager with an issuer"])(
    "mounts a certificate for its Service from %s",
    async (name) => {
      const objects = await render(optionSets[name]);
      const { secret } = ofKind(objects, "Deployment").spec.template.spec.volumes.find(
        ({ name }: any) => name === "tls",
      );
      const leaf = objects.find(({ kind, spec }) => kind === "Certificate" && spec.secretName === secret.secretName);
      expect(leaf.spec.dnsNames).toEqual(["gatehouse.terraform-system.svc"]);
      const issuers = objects.filter(({ kind }) => kind === "Issuer").map(({ metadata }) => metadata.name);
      const used = objects.filter(({ kind }) => kind === "Certificate").map(({ spec }) => spec.issuerRef.name);
      expect(new Set(used)).toEqual(new Set(name === "cert-manager" ? issuers : ["corporate"]));
    },
  );

  test("renders settings that the service reads, with a bare YAML off as off", async () => {
    const settings = { mode: false, logLevel: "debug", rules: { [relaxableRule]: false, [enforcedRule]: "deny" } };
    const objects = await render({ settings });
    expect(await parseSettings(ofKind(objects, "ConfigMap").data, rules)).toEqual({
      mode: "off",
      logLevel: "debug",
      rules: new Map([
        [relaxableRule, "off"],
        [enforcedRule, "deny"],
      ]),
    });
    const without = await render();
    expect(ofKind(without, "ConfigMap")).toBeUndefined();
    expect(ofKind(objects, "Deployment"), "settings restart nothing").toEqual(ofKind(without, "Deployment"));
  });

  test.each([
    [{ replicaCount: 3 }, "replicaCount"],
    [{ controllers: ["revision"] }, "controllers"],
    [{ enableAutoApproval: "false" }, "enableAutoApproval"],
    [{ webhooks: { timeoutSeconds: 31 } }, "timeoutSeconds"],
    [{ movingFrom: "old" }, "terraformNamespace"],
    [{ movingFrom: "terraform-system", terraformNamespace: "terraform-system" }, "another namespace"],
    [{ runAsUser: 0 }, "runAsUser"],
    [{ ports: { health: 9090 } }, "must differ"],
    [{ hostNetwork: true, ports: { webhooks: 10250 } }, "the kubelet listens there"],
    [{ service: { port: 9090 } }, "must differ"],
    [{ certificates: { source: "secret" } }, "needs certificates.secretName"],
    [{ certificates: { secretName: "mine" } }, "only with certificates.source=secret"],
    [{ certificates: { issuerRef: { name: "mine" } } }, "only with certificates.source=cert-manager"],
    [{ settings: { mode: "audit" } }, "mode"],
    [{ settings: { rules: { "provider/typo": "warn" } } }, 'there is no rule "provider/typo"'],
    [{ settings: { rules: { [enforcedRule]: "warn" } } }, "cannot be relaxed"],
  ])("refuses %j", async (values, cause) => {
    await expect(template(values)).rejects.toThrow(cause);
  });
});
