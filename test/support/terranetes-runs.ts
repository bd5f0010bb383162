import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import type { Api } from "./api.ts";
import { home } from "./objects.ts";
import { openTofu } from "./opentofu.ts";

// A stand-in for the part of Terranetes that runs Terraform. It writes Secrets, conditions and Jobs as Terranetes does,
// and does each admitted Job's work with real OpenTofu, on one local module. A test takes each step itself.

const prefix = "terraform.appvia.io";
const [jsonFile, hclFile] = ["variables.tfvars.json", "variables.tfvars"];

/** `api` must write as Terranetes's controller. */
export async function terranetesRuns(api: Api, module: string) {
  const [tofu, root] = [await openTofu(), mkdtempSync(join(tmpdir(), "runs-"))];
  const planIds = new Map<string, string>();
  const must = async (request: ReturnType<Api["get"]>) => {
    const { ok, message, body } = await request;
    if (!ok) throw new Error(message);
    return body;
  };
  const secretRef = (name: string, namespace = home) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace },
  });
  const dataOf = async (name: string, namespace?: string) =>
    (await api.get(secretRef(name, namespace))).body.data ?? {};
  const base64 = (content: string | Buffer) => Buffer.from(content).toString("base64");

  async function store(name: string, data: Record<string, string>) {
    const secret = { ...secretRef(name), data };
    if (!(await api.replace(secret)).ok) await must(api.create(secret));
  }

  async function setCondition(ref: any, type: string, status: string, reason: string, detail?: string) {
    const { metadata, status: { conditions = [] } = {} } = await must(api.get(ref));
    const lastTransitionTime = `${new Date().toISOString().slice(0, 19)}Z`;
    const condition = {
      type,
      name: type,
      status,
      reason,
      detail,
      lastTransitionTime,
      observedGeneration: metadata.generation,
    };
    const others = conditions.filter((one: any) => one.type !== type);
    await must(api.patch(ref, { status: { conditions: [...others, condition] } }, "/status"));
  }

  /** Writes `config-UID` from the current Secrets and Contexts, as each reconcile does. */
  async function reconcile(ref: any) {
    const configuration = await must(api.get(ref));
    const { metadata, spec } = configuration;
    const variables = { ...spec.variables };
    for (const { secret, context, key, name } of spec.valueFrom ?? []) {
      const source = { apiVersion: ref.apiVersion, kind: "Context", metadata: { name: context } };
      const encoded = secret && (await dataOf(secret, metadata.namespace))[key];
      const value = secret ? encoded && atob(encoded) : (await api.get(source)).body.spec?.variables[key]?.value;
      if (value !== undefined) variables[name ?? key] = value;
    }
    const files = { [jsonFile]: base64(JSON.stringify(variables)), [hclFile]: base64(spec.tfVars ?? "") };
    await store(`config-${metadata.uid}`, {
      ...files,
      ...(spec.auth && (await dataOf(spec.auth.name, metadata.namespace))),
    });
    return configuration;
  }

  const mountedBy = ({ spec }: any) => [
    ...(spec.tfVars ? [hclFile] : []),
    ...(Object.keys(spec.variables ?? {}).length > 0 ? [jsonFile] : []),
  ];

  function jobFor(configuration: any, stage: string) {
    const { name, namespace, uid, generation } = configuration.metadata;
    const short = { configuration: name, "configuration-uid": uid, namespace, generation: `${generation}`, stage };
    const all = { ...short, ...(stage === "apply" && { "plan-id": planIds.get(uid) }) };
    const labels = Object.fromEntries(Object.entries(all).map(([key, value]) => [`${prefix}/${key}`, value]));
    const items = ["backend.tf", ...mountedBy(configuration)].map((key) => ({ key, path: key }));
    const volumes = [{ name: "config", secret: { secretName: `config-${uid}`, items } }];
    const pod = { restartPolicy: "Never", containers: [{ name: "terraform", image: "tofu" }], volumes };
    const metadata = { generateName: `${name}-${stage}-`, namespace: home, labels };
    return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { template: { spec: pod } } };
  }

  /** What a Job's Pod does, with the files as they are now. */
  async function run(configuration: any, ...commands: string[][]) {
    const cwd = join(root, configuration.metadata.uid);
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, "main.tf"), module);
    const files = await dataOf(`config-${configuration.metadata.uid}`);
    for (const file of mountedBy(configuration)) writeFileSync(join(cwd, file), Buffer.from(files[file], "base64"));
    let stdout = "";
    for (const args of commands) {
      const varFiles = args[0] === "show" ? [] : mountedBy(configuration).map((file) => `-var-file=${file}`);
      ({ stdout } = await promisify(execFile)(tofu, [...args, ...varFiles], { cwd, env: { HOME: cwd } }));
    }
    return { stdout, state: () => JSON.parse(readFileSync(join(cwd, "terraform.tfstate"), "utf8")) };
  }

  async function beginPlan(ref: any) {
    const configuration = await reconcile(ref);
    const { namespace, ownerReferences = [] } = configuration.metadata;
    const owners = ownerReferences.map(({ apiVersion, kind, name }: any) => ({
      apiVersion,
      kind,
      metadata: { name, namespace },
    }));
    for (const object of configuration.spec.enableAutoApproval ? [] : [...owners, ref]) {
      await must(api.patch(object, { metadata: { annotations: { [`${prefix}/apply`]: "false" } } }));
    }
    await must(api.create(jobFor(configuration, "plan")));
    await setCondition(ref, "TerraformPlan", "False", "InProgress");
  }

  /** Gives the plan's id. */
  async function finishPlan(ref: any, monthlyCost?: number) {
    const configuration = await must(api.get(ref));
    const { uid } = configuration.metadata;
    // Ids are to the second, and a real Job takes longer.
    if (planIds.has(uid)) await sleep(1000 - (Date.now() % 1000));
    const { stdout } = await run(configuration, ["plan", "-out=plan.bin"], ["show", "-json", "plan.bin"]);
    await store(`tfplan-json-${uid}`, { "plan.json": base64(gzipSync(stdout)) });
    if (monthlyCost !== undefined) {
      const report = { totalMonthlyCost: `${monthlyCost}`, timeGenerated: new Date().toISOString() };
      await store(`costs-${uid}`, { "costs.json": base64(JSON.stringify(report)) });
    }
    planIds.set(uid, JSON.parse(stdout).timestamp.replaceAll(":", "-"));
    await setCondition(ref, "TerraformPlan", "True", "Ready");
    return planIds.get(uid)!;
  }

  return {
    beginPlan,
    finishPlan,
    store,
    plan: (ref: any, monthlyCost?: number) => beginPlan(ref).then(() => finishPlan(ref, monthlyCost)),
    jobFor: async (ref: any, stage: string) => jobFor(await must(api.get(ref)), stage),
    /** Gives the refusal of the apply Job, or else the input of the module's resource as it was applied. */
    async apply(ref: any): Promise<{ refusal?: string; applied?: any }> {
      const configuration = await reconcile(ref);
      if (
        !configuration.spec.enableAutoApproval &&
        configuration.metadata.annotations?.[`${prefix}/apply`] === "false"
      ) {
        throw new Error("it is waiting for approval");
      }
      const { ok, message } = await api.create(jobFor(configuration, "apply"));
      await (ok
        ? setCondition(ref, "TerraformApply", "True", "Ready")
        : setCondition(ref, "TerraformApply", "False", "Error", message));
      if (!ok) return { refusal: message };
      const { state } = await run(configuration, ["apply", "-auto-approve"]);
      return { applied: state().resources[0].instances[0].attributes.input.value };
    },
    /** Gives the resources that are left. */
    async destroy(ref: any) {
      const configuration = await reconcile(ref);
      await must(api.create(jobFor(configuration, "destroy")));
      return (await run(configuration, ["destroy", "-auto-approve"])).state().resources;
    },
    close: () => rmSync(root, { recursive: true, force: true }),
  };
}

export type TerranetesRuns = Awaited<ReturnType<typeof terranetesRuns>>;
