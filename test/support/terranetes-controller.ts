import type { ControlPlane } from "kube-gatehouse/testing";
import { apiOf, type Answer } from "./api.ts";
import { eventually } from "./eventually.ts";
import { home } from "./objects.ts";
import { configurationFrom, encodedByGo } from "./terranetes-objects.ts";

// A stand-in for Terranetes's controller, v0.5.6. It writes objects the way that one does, and runs no Terraform.
// It shares no code with the product, so that each can be tested against the other.

export const applyAnnotation = "terraform.appvia.io/apply";

const apiVersion = "terraform.appvia.io/v1alpha1";
const maxPasses = 20;

/** A write of the controller's that the API server did not accept. */
export interface RefusedWrite {
  action: "add finalizer" | "remove finalizer" | "create" | "update" | "ask for approval" | "delete" | "write status";
  /** Such as `Configuration default/orders-x7k2p`. An object that has no name yet is given by its prefix. */
  object: string;
  message: string;
}

/** A Terraform run that the controller would have started. */
export interface Run {
  action: "apply" | "destroy";
  /** The Configuration as it was stored at that moment. */
  configuration: any;
}

/**
 * Creates Terranetes's ServiceAccount, and gives a controller that writes as that account. The namespace must exist.
 * The controller works only during `settle()`, so that a test decides what it has seen.
 */
export async function terranetesController(plane: ControlPlane) {
  const api = apiOf(plane, await createAccount(plane));
  const refused: RefusedWrite[] = [];
  const runs: Run[] = [];
  /** For each Configuration's uid, the generation that was last planned, and whether that plan was applied. */
  const plans = new Map<string, { generation: number; isApplied: boolean }>();
  const list = (kind: string) => api.list({ apiVersion, kind });

  async function write(action: RefusedWrite["action"], { kind, metadata }: any, request: Promise<Answer>) {
    const answer = await request;
    const object = `${kind} ${[metadata.namespace, metadata.name ?? metadata.generateName].filter(Boolean).join("/")}`;
    // A conflict only means that someone else wrote first. The next pass starts from their version.
    if (!answer.ok && answer.status !== 409) refused.push({ action, object, message: answer.message });
    return answer;
  }

  const put = (action: RefusedWrite["action"], object: any) => write(action, object, api.replace(encodedByGo(object)));

  /** Adds or removes the kind's finalizer. Gives true if the object needed neither. */
  async function keepFinalizer(object: any, isWanted: boolean) {
    const { metadata } = object;
    const finalizer = `${object.kind.toLowerCase()}.terraform.appvia.io`;
    const all: string[] = metadata.finalizers ?? [];
    if (all.includes(finalizer) === isWanted) return true;
    const finalizers = isWanted ? [...all, finalizer] : all.filter((other) => other !== finalizer);
    await put(isWanted ? "add finalizer" : "remove finalizer", { ...object, metadata: { ...metadata, finalizers } });
    return false;
  }

  async function reconcileCloudResource(order: any) {
    const stored = (await list("Configuration")).find(
      (one) => one.metadata.ownerReferences?.[0]?.uid === order.metadata.uid,
    );
    if (order.metadata.deletionTimestamp) {
      if (!stored) await keepFinalizer(order, false);
      else if (!stored.metadata.deletionTimestamp) await write("delete", stored, api.delete(stored));
      return;
    }
    if (!(await keepFinalizer(order, true))) return;
    const { name, revision: version } = order.spec.plan;
    const revision = (await list("Revision")).find(
      ({ spec }) => spec.plan.name === name && spec.plan.revision === version,
    );
    if (!revision) return writeStatus(order, `the plan has no version ${version}`, stored);
    const wanted = configurationFrom(order, revision);
    const answer = stored
      ? await put("update", { ...stored, spec: wanted.spec, metadata: mergedMetadata(stored, wanted) })
      : await write("create", wanted, api.create(encodedByGo(wanted)));
    if (answer.status !== 409) await writeStatus(order, answer.message, answer.ok ? answer.body : stored);
  }

  /** The error's text is copied whole, so a text that varies is a change of status at every try. */
  async function writeStatus(order: any, error: string, configuration: any) {
    const condition = {
      type: "ConfigurationReady",
      name: "Configuration Ready",
      status: error ? "False" : "True",
      reason: error ? "Error" : "Ready",
      detail: error || undefined,
      lastTransitionTime: order.metadata.creationTimestamp,
    };
    const status = { configurationName: configuration?.metadata.name, conditions: [condition] };
    await write("write status", order, api.patch(order, { status }, "/status"));
  }

  async function reconcileConfiguration(configuration: any) {
    const { uid, generation, annotations = {}, deletionTimestamp, finalizers = [] } = configuration.metadata;
    if (deletionTimestamp) {
      const isFirstTry = finalizers.length > 0 && plans.delete(uid);
      if (isFirstTry && annotations["terraform.appvia.io/orphan"] !== "true")
        runs.push({ action: "destroy", configuration });
      await keepFinalizer(configuration, false);
      return;
    }
    if (!(await keepFinalizer(configuration, true))) return;
    const plan = plans.get(uid);
    if (plan?.generation !== generation) {
      if (configuration.spec.enableAutoApproval || (await askForApproval(configuration))) {
        plans.set(uid, { generation, isApplied: false });
      }
    } else if (plan && !plan.isApplied && annotations[applyAnnotation] !== "false") {
      plan.isApplied = true;
      runs.push({ action: "apply", configuration });
    }
  }

  async function askForApproval(configuration: any) {
    const { namespace, ownerReferences = [] } = configuration.metadata;
    const owners = ownerReferences.map(({ kind, name }: any) => ({ apiVersion, kind, metadata: { name, namespace } }));
    const waiting = { metadata: { annotations: { [applyAnnotation]: "false" } } };
    for (const object of [...owners, configuration]) {
      if (!(await write("ask for approval", object, api.patch(object, waiting))).ok) return false;
    }
    return true;
  }

  async function pass() {
    for (const revision of await list("Revision")) await keepFinalizer(revision, !revision.metadata.deletionTimestamp);
    for (const order of await list("CloudResource")) await reconcileCloudResource(order);
    for (const configuration of await list("Configuration")) await reconcileConfiguration(configuration);
  }

  async function state() {
    const objects = (await Promise.all(["Revision", "CloudResource", "Configuration"].map(list))).flat();
    return JSON.stringify([objects.map(({ metadata }) => metadata.resourceVersion), [...plans]]);
  }

  return {
    /** Calls the API server as the controller. */
    api,
    /** Every write that was refused so far, oldest first. A test may empty it. */
    refused,
    /** Every run so far, oldest first. A test may empty it. */
    runs,
    /** Makes passes until one changes nothing, as each change starts another pass. Throws if that is a loop. */
    async settle() {
      for (let [passes, before] = [0, await state()]; passes < maxPasses; passes++) {
        await pass();
        const after = await state();
        if (after === before) return;
        before = after;
      }
      throw new Error(`the controller still writes after ${maxPasses} passes: ${JSON.stringify(refused.slice(-2))}`);
    },
  };
}

export type TerranetesController = Awaited<ReturnType<typeof terranetesController>>;

/** Gives the account's token. */
async function createAccount(plane: ControlPlane): Promise<string> {
  const name = "terranetes-controller";
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name } };
  const admin = apiOf(plane);
  const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: home } };
  await admin.given(
    account,
    {
      ...rbac,
      kind: "ClusterRole",
      // These verbs are spelled out, so that the account gains no other verb that a rule may ask RBAC about.
      rules: [
        {
          apiGroups: ["terraform.appvia.io", "batch", ""],
          resources: ["*"],
          verbs: "get list create update patch delete".split(" "),
        },
      ],
    },
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace: home }],
    },
  );
  const path = `/api/v1/namespaces/${home}/serviceaccounts/${name}/token`;
  const { token } = (await admin.call("POST", path, { spec: {} })).body.status;
  // The API server's authorizer learns of the binding through a watch.
  const own = apiOf(plane, token);
  await eventually(async () => {
    const { ok, message } = await own.call("GET", `/apis/${apiVersion}/revisions`);
    if (!ok) throw new Error(message);
  });
  return token;
}

function mergedMetadata({ metadata: stored }: any, { metadata: wanted }: any) {
  return {
    ...stored,
    labels: { ...stored.labels, ...wanted.labels },
    annotations: { ...stored.annotations, ...wanted.annotations },
  };
}
