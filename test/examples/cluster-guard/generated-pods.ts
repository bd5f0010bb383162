// Pods near the line between allowed and refused: a Pod that passes, with a few settings changed.
import fc from "fast-check";
import { mergePatch } from "kube-gatehouse";
import { hardened } from "./pods.ts";

const words = (text: string) => text.trim().split(/\s+/);
const each = <T>(values: T[], edit: (value: T) => object) => values.map(edit);
const profiles = [
  null,
  { type: "RuntimeDefault" },
  { type: "Unconfined" },
  { type: "Localhost", localhostProfile: "p" },
];
const hostProcess = { securityContext: { windowsOptions: { hostProcess: true } } };

/** Merge patches that fit both a Pod's spec and a container. */
const sharedEdits = [
  ...each([true, false, null], (runAsNonRoot) => ({ runAsNonRoot })),
  ...each([0, 1000], (runAsUser) => ({ runAsUser })),
  { runAsGroup: 0 },
  { windowsOptions: { hostProcess: false } },
  ...each(profiles, (seccompProfile) => ({ seccompProfile })),
  ...each(profiles, (appArmorProfile) => ({ appArmorProfile })),
  ...each(["", ...words("container_t container_init_t container_kvm_t container_engine_t spc_t")], (type) => ({
    seLinuxOptions: { type },
  })),
  ...each(["user", "role", "level"], (key) => ({ seLinuxOptions: { [key]: "s0" } })),
].map((securityContext) => ({ securityContext }));

const capabilities = words(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID
  SETPCAP SETUID SYS_CHROOT NET_RAW SYS_ADMIN ALL CAP_CHOWN chown`);

/** The edits that a debug container can have too. */
export const contextEdits = [
  ...sharedEdits,
  ...[
    { privileged: false },
    { privileged: true, allowPrivilegeEscalation: null },
    ...each([true, false, null], (allowPrivilegeEscalation) => ({ allowPrivilegeEscalation })),
    { procMount: "Default" },
    ...each(capabilities, (name) => ({ capabilities: { add: ["NET_BIND_SERVICE", name] } })),
    ...each([null, ["all"], ["NET_RAW"], ["KILL", "ALL"]], (drop) => ({ capabilities: { drop } })),
  ].map((securityContext) => ({ securityContext })),
];

const calls = ["", "db.example"].flatMap((host) => [
  { httpGet: { host, port: 80 } },
  { tcpSocket: { host, port: 80 } },
]);
const containerEdits = [
  ...contextEdits,
  ...each([0, 8080], (hostPort) => ({ ports: [{ containerPort: 80 }, { containerPort: 8080, hostPort }] })),
  ...words("livenessProbe readinessProbe startupProbe").flatMap((probe) => each(calls, (call) => ({ [probe]: call }))),
  ...words("postStart preStop").flatMap((hook) => each(calls, (call) => ({ lifecycle: { [hook]: call } }))),
];

const sysctls = words(`kernel.shm_rmid_forced kernel.msgmax kernel/shm_rmid_forced net.core.somaxconn`).concat(
  words(`ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_fin_timeout
    tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_rmem tcp_wmem tcp_syncookies tcp_notsent_lowat
    tcp_slow_start_after_idle`).map((name) => `net.ipv4.${name}`),
);
const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
const volumes = [
  {},
  { emptyDir: {} },
  { configMap: { name: "a" } },
  { secret: { secretName: "a" } },
  { csi: { driver: "a.example" } },
  { downwardAPI: {} },
  { projected: {} },
  { persistentVolumeClaim: { claimName: "a" } },
  { ephemeral: { volumeClaimTemplate: { spec: claim } } },
  { image: { reference: "a" } },
  { hostPath: { path: "/" } },
  { nfs: { server: "a.example", path: "/" } },
  { gitRepo: { repository: "a" } },
];
const specEdits = [
  ...sharedEdits,
  ...words("hostNetwork hostPID hostIPC hostUsers").flatMap((key) => each([true, false], (on) => ({ [key]: on }))),
  ...each(sysctls, (name) => ({ securityContext: { sysctls: [{ name, value: "1" }] } })),
  ...each(volumes, (source) => ({ volumes: [{ name: "data", ...source }] })),
  { os: { name: "linux" } },
];

/** Merge patches for the parts of a Pod. `init` is its init container, and `app` the second ordinary one. */
type Edit = Partial<Record<"metadata" | "spec" | "init" | "app", object>>;

export const edits: Edit[] = [
  ...each(specEdits, (spec) => ({ spec })),
  ...each(containerEdits, (app) => ({ app })),
  ...each(["", "runtime/default", "localhost/p", "unconfined"], (profile) => ({
    metadata: { annotations: { "container.apparmor.security.beta.kubernetes.io/app": profile } },
  })),
  // The API server takes these two only together with the other setting.
  { spec: { hostUsers: false }, app: { securityContext: { procMount: "Unmasked" } } },
  { spec: { hostNetwork: true, ...hostProcess } },
];

const { runAsNonRoot, seccompProfile, ...containerOnly } = hardened();

/** Where a Pod's security context is set before any edit. All but `bare` meet the restricted level. */
const bases = {
  bare: { spec: {}, container: {} },
  containers: { spec: {}, container: hardened() },
  pod: { spec: { securityContext: { runAsNonRoot, seccompProfile } }, container: containerOnly },
  windows: { spec: { os: { name: "windows" }, securityContext: { runAsNonRoot } }, container: {} },
};

export function editedPod(base: keyof typeof bases, changes: Edit[]): any {
  const container = (name: string) => ({ name, image: "app", securityContext: bases[base].container });
  // An init container may have probes and hooks only if it keeps running.
  const init = { ...container("init"), restartPolicy: "Always" };
  const start = { metadata: {}, spec: bases[base].spec, init, app: container("app") };
  const parts = changes.reduce<any>((all, edit) => mergePatch(all, edit as any), start);
  const spec = { ...parts.spec, initContainers: [parts.init], containers: [container("first"), parts.app] };
  return { apiVersion: "v1", kind: "Pod", metadata: parts.metadata, spec };
}

const anyEdit = fc.constantFrom(...edits, ...each(containerEdits, (init) => ({ init })));

export const generatedPods = fc
  .tuple(fc.constantFrom("bare", "containers", "pod", "windows"), fc.array(anyEdit, { maxLength: 3 }))
  .map(([base, changes]) => editedPod(base, changes));
