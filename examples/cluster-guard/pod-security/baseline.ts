// The Baseline level of the Pod Security Standards, as of Kubernetes 1.34: one rule for each control.
// https://kubernetes.io/docs/concepts/security/pod-security-standards/#baseline
import { containersOf } from "kube-gatehouse";
import { allContexts, containerContexts, podContext, type PodRule } from "./pod.ts";

export const baselineCapabilities = new Set([
  "AUDIT_WRITE",
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "MKNOD",
  "NET_BIND_SERVICE",
  "SETFCAP",
  "SETGID",
  "SETPCAP",
  "SETUID",
  "SYS_CHROOT",
]);

// The safe set of https://kubernetes.io/docs/tasks/administer-cluster/sysctl-cluster/
const safeSysctls = new Set([
  "kernel.shm_rmid_forced",
  "net.ipv4.ip_local_port_range",
  "net.ipv4.ip_local_reserved_ports",
  "net.ipv4.ip_unprivileged_port_start",
  "net.ipv4.ping_group_range",
  "net.ipv4.tcp_fin_timeout",
  "net.ipv4.tcp_keepalive_intvl",
  "net.ipv4.tcp_keepalive_probes",
  "net.ipv4.tcp_keepalive_time",
  "net.ipv4.tcp_rmem",
  "net.ipv4.tcp_syncookies",
  "net.ipv4.tcp_wmem",
]);

const seLinuxTypes = ["container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const appArmorAnnotation = "container.apparmor.security.beta.kubernetes.io/";

/** AppArmor and seccomp profiles have the same types. */
function isConfined(type: string): boolean {
  return type === "RuntimeDefault" || type === "Localhost";
}

export const baselineRules: PodRule[] = [
  {
    id: "baseline/host-process",
    description: "No Windows container runs as a process of the node.",
    fix: "Remove hostProcess, or set it to false.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        if (!context.windowsOptions?.hostProcess) continue;
        yield { field: `${field}.windowsOptions.hostProcess`, message: "a HostProcess container controls the node" };
      }
    },
  },
  {
    id: "baseline/host-namespaces",
    description: "The Pod shares none of the node's network, process and IPC namespaces.",
    *check({ object }) {
      for (const key of ["hostNetwork", "hostPID", "hostIPC"] as const) {
        if (!object.spec?.[key]) continue;
        const fix = `Remove ${key}, or set it to false.`;
        yield { field: `spec.${key}`, message: "the Pod shares a namespace with the node", fix };
      }
    },
  },
  {
    id: "baseline/privileged",
    description: "No container is privileged.",
    fix: "Remove privileged, or set it to false.",
    *check({ object }) {
      for (const { context, field } of containerContexts(object)) {
        if (context.privileged) yield { field: `${field}.privileged`, message: "the container is privileged" };
      }
    },
  },
  {
    id: "baseline/capabilities",
    description: `Containers add no capability but ${[...baselineCapabilities].join(", ")}.`,
    fix: "Remove it from the list.",
    *check({ object }) {
      for (const { context, field } of containerContexts(object)) {
        for (const [at, name] of (context.capabilities?.add ?? []).entries()) {
          if (baselineCapabilities.has(name)) continue;
          yield { field: `${field}.capabilities.add[${at}]`, message: `the capability ${name} may not be added` };
        }
      }
    },
  },
  {
    id: "baseline/host-path",
    description: "No volume is a path on the node.",
    fix: "Use an emptyDir or a persistentVolumeClaim.",
    *check({ object }) {
      for (const [at, { name, hostPath }] of (object.spec?.volumes ?? []).entries()) {
        if (hostPath) yield { field: `spec.volumes[${at}].hostPath`, message: `volume ${name} is a path on the node` };
      }
    },
  },
  {
    id: "baseline/host-ports",
    description: "No container takes a port of the node.",
    fix: "Remove hostPort, and reach the Pod through a Service.",
    *check({ object }) {
      for (const { container, field } of containersOf(object)) {
        for (const [at, { hostPort }] of (container.ports ?? []).entries()) {
          if (!hostPort) continue;
          yield { field: `${field}.ports[${at}].hostPort`, message: `the container takes the node's port ${hostPort}` };
        }
      }
    },
  },
  {
    id: "baseline/probe-hosts",
    description: "No probe or lifecycle hook names a host.",
    fix: "Remove host, so that the call goes to the Pod.",
    *check({ object }) {
      for (const { container, field } of containersOf(object)) {
        const { livenessProbe, readinessProbe, startupProbe, lifecycle } = container;
        const hooks = { "lifecycle.postStart": lifecycle?.postStart, "lifecycle.preStop": lifecycle?.preStop };
        for (const [path, handler] of Object.entries({ livenessProbe, readinessProbe, startupProbe, ...hooks })) {
          for (const action of ["httpGet", "tcpSocket"] as const) {
            const host = handler?.[action]?.host;
            if (host) yield { field: `${field}.${path}.${action}.host`, message: `the node would connect to ${host}` };
          }
        }
      }
    },
  },
  {
    id: "baseline/apparmor",
    description: "No AppArmor profile is unconfined.",
    fix: "Use RuntimeDefault or Localhost.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        const profile = context.appArmorProfile;
        if (!profile || isConfined(profile.type)) continue;
        yield { field: `${field}.appArmorProfile.type`, message: `the AppArmor profile is ${profile.type}` };
      }
      for (const [key, profile] of Object.entries(object.metadata.annotations ?? {})) {
        if (!key.startsWith(appArmorAnnotation)) continue;
        if (!profile || profile === "runtime/default" || profile.startsWith("localhost/")) continue;
        const fix = "Remove the annotation, or use runtime/default or localhost/NAME.";
        yield { field: `metadata.annotations[${key}]`, message: `the AppArmor profile is ${profile}`, fix };
      }
    },
  },
  {
    id: "baseline/selinux",
    description: "SELinux options set no user or role, and only a type that is meant for containers.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        const options = context.seLinuxOptions ?? {};
        if (options.type && !seLinuxTypes.includes(options.type)) {
          const fix = `Remove type, or use one of ${seLinuxTypes.join(", ")}.`;
          yield { field: `${field}.seLinuxOptions.type`, message: `the SELinux type is ${options.type}`, fix };
        }
        for (const key of ["user", "role"] as const) {
          if (!options[key]) continue;
          yield { field: `${field}.seLinuxOptions.${key}`, message: `an SELinux ${key} is set`, fix: `Remove ${key}.` };
        }
      }
    },
  },
  {
    id: "baseline/proc-mount",
    description: "Containers keep the default masks of /proc.",
    fix: "Remove procMount, or set it to Default.",
    *check({ object }) {
      for (const { context, field } of containerContexts(object)) {
        const type = context.procMount ?? "Default";
        if (type !== "Default") yield { field: `${field}.procMount`, message: `/proc is mounted as ${type}` };
      }
    },
  },
  {
    id: "baseline/seccomp",
    description: "No seccomp profile is unconfined.",
    fix: "Use RuntimeDefault or Localhost.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        const profile = context.seccompProfile;
        if (!profile || isConfined(profile.type)) continue;
        yield { field: `${field}.seccompProfile.type`, message: `the seccomp profile is ${profile.type}` };
      }
    },
  },
  {
    id: "baseline/sysctls",
    description: `The Pod sets no sysctl but ${[...safeSysctls].join(", ")}.`,
    fix: "Remove it from the list.",
    *check({ object }) {
      const { context, field } = podContext(object);
      for (const [at, { name }] of (context.sysctls ?? []).entries()) {
        if (safeSysctls.has(name)) continue;
        yield { field: `${field}.sysctls[${at}].name`, message: `${name} is not one of the safe sysctls` };
      }
    },
  },
];
