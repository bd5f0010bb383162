import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startControlPlane, type ControlPlane } from "kube-gatehouse/testing";
import { issueCa, issueLeaf } from "../../certs/issue.ts";
import { runBuilt, runInProcess } from "../cli/run-command.ts";
import { apiOf, type Api } from "../support/api.ts";
import { gatehouse } from "../support/built-operator.ts";
import { chart, helm, lacksHelm, objectsIn } from "../support/chart.ts";
import { breakages, doctorOf } from "../support/doctor.ts";
import { eventually } from "../support/eventually.ts";
import { standInCrd } from "../support/stand-in-crd.ts";
import { canServe, kubectl, runWorkload, stored, type Workload } from "../support/workload.ts";

// Neither the namespace nor the port is the default, so doctor has to find them.
const namespace = "admission";
const apiVersion = "terraform.appvia.io/v1alpha1";
const folder = mkdtempSync(join(tmpdir(), "gatehouse-doctor-"));
const terraformNamespace = "terranetes";
const plansCrd = objectsIn((await runInProcess(gatehouse, ["manifests", "crds"])).stdout).find(
  ({ spec }) => spec.names.kind === "Plan",
);
const day = 86_400_000;

let plane: ControlPlane;
let api: Api;
let workload: Workload;
let podLabels: object;

const doctor = (...args: string[]) => doctorOf(gatehouse, plane.kubeconfig, ...args);
const { add, change, remove } = breakages(() => plane, namespace);

const slice = (service: string, ...ready: boolean[]) => ({
  apiVersion: "discovery.k8s.io/v1",
  kind: "EndpointSlice",
  metadata: { name: service, namespace, labels: { "kubernetes.io/service-name": service } },
  addressType: "IPv4",
  ports: [{ name: "webhooks", port: 10081 }],
  // The API server refuses loopback here, and calls the Service's own address whatever these are.
  endpoints: ready.map((each, index) => ({ addresses: [`192.0.2.${index + 1}`], conditions: { ready: each } })),
});
const policy = (name: string, spec: object) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, namespace },
  spec: { podSelector: {}, policyTypes: ["Ingress"], ...spec },
});
const settings = (data: object) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "gatehouse-settings", namespace },
  data,
});
const renewedAgo = (ms: number) => new Date(Date.now() - ms).toISOString().replace("Z", "000Z");
const terranetesLease = (ageMs: number, inside = terraformNamespace) => ({
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  metadata: { name: "controller.terraform.appvia.io", namespace: inside },
  spec: { holderIdentity: "terranetes", leaseDurationSeconds: 600, renewTime: renewedAgo(ageMs) },
});
const terranetesWebhooks = (kind: string, name: string, clientConfig: object) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind,
  metadata: { name },
  webhooks: [
    {
      name: "configurations.terraform.appvia.io",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig,
      rules: [
        {
          apiGroups: ["terraform.appvia.io"],
          apiVersions: ["v1alpha1"],
          resources: ["configurations"],
          operations: ["CREATE", "UPDATE"],
        },
      ],
    },
  ],
});
const withArgs = (...args: string[]) =>
  change("deployment/gatehouse", ({ spec }) => spec.template.spec.containers[0].args.push(...args));
const everyWebhook = async (edit: (webhook: any) => void) => {
  for (const phase of ["mutating", "validating"]) {
    await change(`${phase}webhookconfiguration/gatehouse`, ({ webhooks }) => webhooks.forEach(edit));
  }
};
const validating = "validatingwebhookconfiguration/gatehouse";

const withoutWebhook = (prefix: string) =>
  change(
    validating,
    (object) => (object.webhooks = object.webhooks.filter(({ name }: any) => !name.startsWith(prefix))),
  );
async function addGuardrails() {
  const rules = [{ name: "any", expression: "true", message: "never" }];
  const specs = { plain: { rules }, planned: { planRules: rules }, approved: { approval: { notByAuthor: true } } };
  for (const [name, spec] of Object.entries(specs)) {
    await add({ apiVersion: "kube-gatehouse.io/v1alpha1", kind: "Guardrail", metadata: { name }, spec });
  }
}

/** Replaces the certificate, and the bundles too unless they are to be left behind. */
async function certificate({ host = `gatehouse.${namespace}.svc`, leafAge = 0, caAge = 0, publish = true }) {
  const ca = await issueCa("gatehouse", Date.now() - caAge);
  const leaf = await issueLeaf(ca, [host], Date.now() - leafAge);
  await change("secret/gatehouse-certificates", ({ data }) => (data["tls.crt"] = btoa(leaf.cert)));
  if (publish) await everyWebhook(({ clientConfig }) => (clientConfig.caBundle = btoa(ca.cert)));
}

type Breakage = [what: string, breakIt: () => Promise<unknown>, ...lines: RegExp[]];

describe.skipIf(lacksHelm || !(await canServe(8443)))("doctor, on the chart", () => {
  beforeAll(async () => {
    plane = await startControlPlane();
    api = apiOf(plane);
    await kubectl(plane, `create namespace ${terraformNamespace}`);
    const values = {
      terraformNamespace,
      service: { port: 8443 },
      replicas: 1,
      enableNamespaceProtection: true,
      enableAutoApproval: true,
    };
    await helm(["install", "gatehouse", chart, `--namespace=${namespace}`, "--create-namespace"], {
      values,
      kubeconfig: plane.kubeconfig,
    });
    const image = { root: folder, workdir: process.cwd(), user: "", entrypoint: ["node", "dist/main.js"] };
    workload = await runWorkload(plane, image, namespace);
    // kubectl has cached the API's resources from before the service made its CRDs.
    await kubectl(plane, "api-resources");
    podLabels = (await stored(plane, `-n ${namespace} service/gatehouse`)).spec.selector;
    await kubectl(plane, "create -f -", slice("gatehouse", true));
    await eventually(async () => expect((await doctor()).unwell).toEqual([]));
    const spec = { module: "m", providerRef: { name: "aws" }, enableAutoApproval: true, terraformVersion: "1.5.0" };
    await api.given({ apiVersion, kind: "Configuration", metadata: { name: "db", namespace: "default" }, spec });
  });
  afterAll(async () => {
    await workload?.stop();
    await plane?.stop();
    rmSync(folder, { recursive: true, force: true });
  });

  test("finds a healthy install with no flags, hears from every webhook, and stores nothing", async () => {
    const everything = () => kubectl(plane, "get terraform,configurations,namespaces,secrets,configmaps -A -o json");
    const before = await everything();
    const { code, stdout, stderr } = await runBuilt(["doctor", `--kubeconfig=${plane.kubeconfig}`]);
    expect([code, stderr], stdout).toEqual([0, ""]);
    expect(stdout).toMatch(/\n0 problems, 0 warnings, 0 not checked, \d+ fine\n$/);
    expect(stdout).toContain(`flags: read from Deployment ${namespace}/gatehouse`);
    for (const phase of ["mutating", "validating"]) {
      for (const { name } of (await stored(plane, `${phase}webhookconfiguration/gatehouse`)).webhooks) {
        expect(stdout).toContain(`${phase} webhook ${name} answered`);
      }
    }
    expect(stdout).toContain("namespaces.terraform.appvia.io answered a dry-run delete");
    expect(await everything()).toBe(before);
    expect(await kubectl(plane, `-n ${namespace} get leases -o name`)).toMatch(/^\S+\/gatehouse-leader\n$/);
  });

  test("has a row in docs/runbook.md for each check that it runs", async () => {
    const page = readFileSync("docs/runbook.md", "utf8");
    const { checks } = await doctor();
    expect(checks.filter(({ check }) => !page.includes(`| \`${check}\``))).toEqual([]);
  });

  async function expectNamed(breakIt: Breakage[1], lines: RegExp[]) {
    await breakIt();
    await eventually(async () => {
      const { code, checks, unwell } = await doctor();
      for (const line of lines) expect(unwell.join("\n")).toMatch(line);
      expect(code).toBe(checks.some(({ status }) => status === "problem") ? 1 : 0);
      expect(checks.filter(({ status, fix }) => /problem|warning/.test(status) && !fix)).toEqual([]);
    });
  }

  const whileUp: Breakage[] = [
    [
      "a CRD that does not serve our version",
      () => change("crd/contexts.terraform.appvia.io", ({ spec }) => (spec.versions[0].served = false)),
      /^problem crds: contexts.terraform.appvia.io does not serve v1alpha1/m,
      /^not-checked webhooks: validating webhook contexts\S+ .*not (serve|installed)/m,
    ],
    [
      "a CRD that is being deleted",
      async () => {
        const crd = "crd/plans.terraform.appvia.io";
        await kubectl(plane, `patch ${crd} --type=merge -p {"metadata":{"finalizers":["example.com/hold"]}}`);
        await kubectl(plane, `delete ${crd} --wait=false`);
        onTestFinished(async () => {
          await kubectl(plane, `patch ${crd} --type=merge -p {"metadata":{"finalizers":null}}`);
          await eventually(() => kubectl(plane, "create -f -", plansCrd));
          await kubectl(plane, `wait --for=condition=Established ${crd}`);
        });
      },
      /^problem crds: plans.terraform.appvia.io is being deleted/,
    ],
    [
      "a CRD whose names another has taken",
      async () => {
        await remove("crd/plans.terraform.appvia.io");
        await add(standInCrd({ group: "terraform.appvia.io", kind: "Plan", plural: "rivals" }));
        await kubectl(plane, "wait --for=condition=Established crd/rivals.terraform.appvia.io");
        await add(plansCrd);
      },
      /^problem crds: plans.terraform.appvia.io is not established: .*already in use/,
    ],
    [
      "a port where nothing replies",
      async () => {
        const silent = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
        onTestFinished(() => void silent.close());
        await once(silent, "listening");
        const clientConfig = { url: `https://127.0.0.1:${(silent.address() as AddressInfo).port}/validate` };
        await change(validating, ({ webhooks }) => {
          const { caBundle } = webhooks[0].clientConfig;
          Object.assign(webhooks[0], { timeoutSeconds: 1, clientConfig: { ...clientConfig, caBundle } });
        });
      },
      /^problem webhooks: validating webhook providers\S+ failed: .*deadline exceeded.*firewall/m,
    ],
    [
      "a missing configuration",
      () => remove("mutatingwebhookconfiguration/gatehouse"),
      /^problem registration: not registered.*mutating webhook configurations\./,
    ],
    [
      "a webhook that the flags turn off",
      () => withArgs("--enable-namespace-protection=false"),
      /^warning registration: registered, but not served.*namespaces/,
    ],
    [
      "a route that the replicas lack",
      () => change(validating, ({ webhooks }) => (webhooks[0].clientConfig.service.path = "/validate/gone")),
      /^problem webhooks: validating webhook providers\S+ failed: .*lack this route[^\n]*$/,
    ],
    [
      "failurePolicy Ignore",
      () => everyWebhook((webhook) => (webhook.failurePolicy = "Ignore")),
      /^warning registration: failurePolicy is Ignore[^\n]*$/,
    ],
    [
      "a bad flag",
      () => withArgs("--max-in-flight=many"),
      /^problem flags: Deployment admission\/gatehouse has a flag .*--max-in-flight/,
    ],
    [
      "a Service with another port",
      () => change("service/gatehouse", ({ spec }) => (spec.ports[0].port = 9443)),
      /^problem endpoints: Service admission\/gatehouse has no port 8443/,
    ],
    [
      "a replica that is missing",
      () => change("deployment/gatehouse", ({ spec }) => (spec.replicas = 2)),
      /^warning endpoints: Service \S+ has 1 of 2 replicas ready/,
    ],
    [
      "a deny-all, with the chart's policy turned off",
      async () => [await add(policy("deny-all", {})), await remove("networkpolicy/gatehouse")],
      /^problem network-policy: port 10081 is shut by NetworkPolicy deny-all/,
    ],
    [
      "a policy that admits only Pods",
      () => change("networkpolicy/gatehouse", ({ spec }) => (spec.ingress = [{ from: [{ podSelector: {} }] }])),
      /^warning network-policy: NetworkPolicy gatehouse opens port 10081 only to Pods/,
    ],
    [
      "settings that the replicas ignore",
      () => add(settings({ rules: "provider/typo: warn" })),
      /^problem settings: the replicas ignore .*there is no rule "provider\/typo"/,
    ],
    [
      "settings that relax the rules, beside one that they tighten",
      () => add(settings({ mode: "warn", rules: "provider/credentials: strict" })),
      /^warning settings: .*\(mode: warn\)/,
    ],
    [
      "Terranetes's webhooks, with nothing behind them",
      () =>
        add(
          terranetesWebhooks("MutatingWebhookConfiguration", "mutating-webhook-configuration", {
            service: { namespace, name: "controller", path: "/mutate/terraform.appvia.io/configurations" },
          }),
        ),
      /^problem terranetes-webhooks: .*left over.*kubectl delete mutatingwebhookconfiguration\/mutating-webhook-configuration$/m,
      /^problem webhooks: the mutating webhook \S+ in the configuration mutating-webhook-configuration, which is not/m,
      /^not-checked webhooks: validating webhook configurations\S+ the dry run ended/m,
      /^(?![^]*^problem webhooks: (mutating|validating))/,
    ],
    [
      "Terranetes's webhooks, with endpoints",
      async () => {
        await add(slice("controller", true));
        const clientConfig = { service: { namespace, name: "controller" } };
        const configuration = terranetesWebhooks(
          "ValidatingWebhookConfiguration",
          "terranetes-controller",
          clientConfig,
        );
        await add({ ...configuration, webhooks: [{ ...configuration.webhooks[0], failurePolicy: "Ignore" }] });
      },
      /^warning terranetes-webhooks: .*still registered[^\n]*$/,
    ],
    [
      "both sets of controllers",
      () => add(terranetesLease(0, "default")),
      /^warning terranetes-controllers: both sets of controllers.*Lease default\//m,
      /^problem terranetes-namespace: Terranetes runs in default, .* looked for in terranetes .*to default\.$/m,
    ],
    [
      "a namespace that Terraform's jobs share",
      () => withArgs("--terraform-namespace="),
      /^problem terranetes-namespace: gatehouse shares admission with Terraform's jobs/m,
    ],
    [
      "plan rules and approvals while the gate is off",
      async () => [await addGuardrails(), await withArgs("--enable-plan-gate=false")],
      /^problem guardrails: the plan gate is off, .* approved(,| and) planned Fix/m,
    ],
    [
      "plan rules with no webhook for Jobs",
      async () => [await addGuardrails(), await withoutWebhook("apply.jobs.")],
      /^problem guardrails: the webhook for apply Jobs is missing.* approved(,| and) planned Fix/m,
    ],
    [
      "Guardrails under the webhooks of a release that has none",
      async () => [await addGuardrails(), await withoutWebhook("guardrails.")],
      /^problem guardrails: a webhook is missing, so nothing enforces approved, plain(,| and) planned Fix/m,
    ],
    [
      "neither set of controllers",
      async () => [await add(terranetesLease(day)), await withArgs("--controllers=")],
      /^warning terranetes-controllers: nothing keeps Plans/,
    ],
    [
      "stored objects that the flags refuse",
      () => withArgs("--enable-auto-approval=false", "--enable-terraform-versions=false"),
      /^warning stored-objects: spec.enableAutoApproval .*Configuration default\/db.*--enable-auto-approval/m,
      /^warning stored-objects: spec.terraformVersion .*Configuration default\/db/m,
    ],
  ];
  test.each(whileUp)("names %s", (_what, breakIt, ...lines) => expectNamed(breakIt, lines));

  test("finds nothing wrong beside a deny-all and Terranetes's controller, installed as the guide says", async () => {
    await add(policy("deny-all", {}));
    await add(terranetesLease(0));
    await withArgs("--controllers=");
    await eventually(async () => expect(await doctor()).toMatchObject({ code: 0, unwell: [] }));
  });

  test("lets a flag on its own command line win over the Deployment's", async () => {
    expect((await doctor("--enable-auto-approval=false")).unwell).toEqual([expect.stringContaining("default/db")]);
  });

  test("says what a user may not check, and exits 2 if that is everything", async () => {
    const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
    await add({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "viewer", namespace } });
    config.users[0].user = { token: (await kubectl(plane, `-n ${namespace} create token viewer`)).trim() };
    const kubeconfig = join(folder, "viewer");
    writeFileSync(kubeconfig, JSON.stringify(config));
    const powerless = await doctorOf(gatehouse, kubeconfig);
    expect(powerless).toMatchObject({ code: 2, stderr: "gatehouse: nothing could be checked\n" });
    expect(powerless.unwell.filter((line) => !/^not-checked \S+ forbidden: /.test(line))).toEqual([]);

    const rbac = "rbac.authorization.k8s.io";
    const role = { apiVersion: `${rbac}/v1`, kind: "ClusterRole", metadata: { name: "viewer" } };
    await add({ ...role, rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }] });
    await add({
      ...role,
      kind: "ClusterRoleBinding",
      roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "viewer" },
      subjects: [{ kind: "ServiceAccount", name: "viewer", namespace }],
    });
    await eventually(async () => {
      const { code, checks, unwell } = await doctorOf(gatehouse, kubeconfig);
      expect(code).toBe(0);
      expect(unwell).toHaveLength(checks.filter(({ check }) => check === "webhooks").length);
      for (const line of unwell) expect(line).toMatch(/^not-checked webhooks: .*forbidden/);
    });
  });

  test("exits 2 when the cluster cannot be reached", async () => {
    const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
    config.clusters[0].cluster.server = (await plane.startOptions()).webhookUrl;
    writeFileSync(join(folder, "unreachable"), JSON.stringify(config));
    const result = await runInProcess(gatehouse, ["doctor", `--kubeconfig=${join(folder, "unreachable")}`]);
    expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining("no answer from") });
  });

  // A running replica would repair several of these before doctor saw them.
  describe("with no replica running", () => {
    beforeAll(() => workload.stop());
    const noneReady = () =>
      change("endpointslice/gatehouse", ({ endpoints }) => (endpoints[0].conditions.ready = false));

    const whileDown: Breakage[] = [
      [
        "webhooks that do not answer",
        async () => {},
        /^problem webhooks: validating webhook providers\S+ failed: .*connection refused/m,
        /^problem webhooks: mutating webhook configurations\S+ failed: .*connection refused/m,
        /^not-checked webhooks: validating webhook configurations\S+ .*mutating webhook/m,
        /^problem webhooks: validating webhook namespaces\S+ failed/m,
      ],
      [
        "a crash loop, with its last line",
        async () => {
          await noneReady();
          const pod = {
            apiVersion: "v1",
            kind: "Pod",
            metadata: { name: "gatehouse-a", namespace, labels: podLabels },
          };
          await add({ ...pod, spec: { containers: [{ name: "gatehouse", image: "gatehouse" }] } });
          const terminated = {
            exitCode: 1,
            reason: "Error",
            message: "starting\ngatehouse: missing RBAC permissions\n",
          };
          const state = { waiting: { reason: "CrashLoopBackOff" } };
          const container = { name: "gatehouse", ready: false, restartCount: 3, state, lastState: { terminated } };
          await api.patch(pod, { status: { containerStatuses: [container] } }, "/status");
        },
        /^problem endpoints: .*no ready endpoint: Pod gatehouse-a .*CrashLoopBackOff: Error: gatehouse: missing RBAC/m,
      ],
      [
        "a Deployment that is scaled to 0",
        async () => [await noneReady(), await change("deployment/gatehouse", ({ spec }) => (spec.replicas = 0))],
        /^problem endpoints: .*scaled to 0/m,
      ],
      [
        "a Service that selects other Pods",
        async () => [await noneReady(), await change("service/gatehouse", ({ spec }) => (spec.selector = { a: "b" }))],
        /^problem endpoints: .*does not select the Pods of Deployment/m,
      ],
      [
        "a missing Service",
        () => remove("service/gatehouse"),
        /^problem endpoints: Service admission\/gatehouse, which the webhooks call, does not exist/m,
      ],
      ["a missing CRD", () => remove("crd/plans.terraform.appvia.io"), /^problem crds: not installed: plans\./m],
      [
        "a missing optional CRD",
        () => remove("crd/waivers.kube-gatehouse.io"),
        /^warning crds: optional, and not installed: waivers\./m,
      ],
      [
        "an empty caBundle",
        () => change(validating, ({ webhooks }) => delete webhooks[0].clientConfig.caBundle),
        /^problem certificates: the caBundle of providers\S+ is empty/m,
      ],
      [
        "a caBundle of another CA",
        () => certificate({ publish: false }),
        /^problem certificates: the caBundle of every webhook does not trust/m,
      ],
      [
        "an expired certificate",
        () => certificate({ leafAge: 91 * day }),
        /^problem certificates: the cert.* expired/m,
      ],
      ["an expiring certificate", () => certificate({ leafAge: 80 * day }), /^warning certificates: .* expires soon/m],
      ["an expired CA", () => certificate({ caAge: 4000 * day }), /^problem certificates: the CA in .* expired/m],
      [
        "a certificate for another name",
        () => certificate({ host: "gatehouse.other.svc" }),
        /^problem certificates: .*is not for gatehouse.admission.svc/m,
      ],
      [
        "a certificate from the future",
        () => certificate({ leafAge: -day }),
        /^problem certificates: .* not valid until/m,
      ],
      [
        "a corrupt certificate",
        () => change("secret/gatehouse-certificates", ({ data }) => (data["tls.crt"] = btoa("corrupt"))),
        /^problem certificates: Secret \S+ has no certificate under tls.crt/m,
      ],
      [
        "a missing certificate",
        () => remove("secret/gatehouse-certificates"),
        /^problem certificates: Secret admission\/gatehouse-certificates does not exist/m,
      ],
      [
        "a mounted certificate that the bundles do not trust",
        async () => {
          const leaf = await issueLeaf(await issueCa("corporate", Date.now()), ["gatehouse.admission.svc"], Date.now());
          await add({
            apiVersion: "v1",
            kind: "Secret",
            metadata: { name: "own", namespace },
            stringData: { pem: leaf.cert },
          });
          await change("deployment/gatehouse", ({ spec: { template } }) => {
            template.spec.containers[0].args.push("--tls-dir", "/tls");
            template.spec.containers[0].volumeMounts = [{ name: "tls", mountPath: "/tls" }];
            template.spec.volumes = [
              { name: "tls", secret: { secretName: "own", items: [{ key: "pem", path: "tls.pem" }] } },
            ];
          });
        },
        /^problem certificates: .*does not trust the certificate in Secret admission\/own/m,
      ],
      [
        "a leader that has stopped renewing",
        () => change("lease/gatehouse-leader", ({ spec }) => (spec.renewTime = renewedAgo(600_000))),
        /^problem leader: no controller is running: Lease admission\/gatehouse-leader was last renewed \d+ s ago/m,
      ],
      [
        "a Lease with no holder, where the leader only audits",
        async () => [
          await withArgs("--controllers="),
          await change("lease/gatehouse-leader", ({ spec }) => delete spec.holderIdentity),
        ],
        /^warning leader: the background audit is not running: .*has no holder/m,
      ],
      [
        "a Lease with no holder, where there are only claims to sweep",
        async () => [
          await withArgs("--controllers=", "--audit-interval=0"),
          await change("lease/gatehouse-leader", ({ spec }) => delete spec.holderIdentity),
        ],
        /^warning leader: expired uniqueness claims .*has no holder/m,
      ],
      ["a missing Lease", () => remove("lease/gatehouse-leader"), /^problem leader: .*does not exist/m],
    ];
    test.each(whileDown)("names %s", (_what, breakIt, ...lines) => expectNamed(breakIt, lines));

    test("never calls a dead webhook fine under failurePolicy Ignore", async () => {
      await everyWebhook((webhook) => (webhook.failurePolicy = "Ignore"));
      await eventually(async () => {
        const probed = (await doctor()).checks.filter(({ check }) => check === "webhooks");
        expect(probed.length).toBeGreaterThan(9);
        for (const each of probed)
          expect(each).toMatchObject({ status: "not-checked", message: expect.stringContaining("Ignore hides") });
      });
    });

    test("finds the Deployment when no webhook says where it is", async () => {
      for (const phase of ["mutating", "validating"]) await remove(`${phase}webhookconfiguration/gatehouse`);
      const { code, checks } = await doctor();
      expect([code, checks[0]!.message]).toEqual([1, "read from Deployment admission/gatehouse"]);
    });
  });
});
