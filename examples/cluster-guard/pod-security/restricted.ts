// What the Restricted level of the Pod Security Standards adds to Baseline, as of Kubernetes 1.34.
// https://kubernetes.io/docs/concepts/security/pod-security-standards/#restricted
// These rules always run beside the Baseline rules, so they leave out the faults that those report.
import { baselineCapabilities } from "./baseline.ts";
import { allContexts, containerContexts, podContext, type Pod, type PodRule } from "./pod.ts";

const volumeTypes = [
  "configMap",
  "csi",
  "downwardAPI",
  "emptyDir",
  "ephemeral",
  // The documentation leaves this type out, but the API server's own admission allows it.
  "image",
  "persistentVolumeClaim",
  "projected",
  "secret",
];

/** Three controls ask for fields that the API server refuses in a Windows Pod, so they do not apply to one. */
function isWindows(pod: Pod): boolean {
  return pod.spec?.os?.name === "windows";
}

export const restrictedRules: PodRule[] = [
  {
    id: "restricted/volume-types",
    description: `Every volume is one of ${volumeTypes.join(", ")}.`,
    fix: `Use one of ${volumeTypes.join(", ")}.`,
    *check({ object }) {
      // A volume that names no type has no fault: the API server makes it an emptyDir.
      for (const [at, { name, ...sources }] of (object.spec?.volumes ?? []).entries()) {
        for (const [type, source] of Object.entries(sources)) {
          if (!source || type === "hostPath" || volumeTypes.includes(type)) continue;
          yield { field: `spec.volumes[${at}].${type}`, message: `volume ${name} is of the type ${type}` };
        }
      }
    },
  },
  {
    id: "restricted/privilege-escalation",
    description: "Every Linux container turns privilege escalation off.",
    fix: "Set allowPrivilegeEscalation to false.",
    *check({ object }) {
      if (isWindows(object)) return;
      for (const { context, field } of containerContexts(object)) {
        if (context.allowPrivilegeEscalation === false) continue;
        yield { field: `${field}.allowPrivilegeEscalation`, message: "the container can gain privileges" };
      }
    },
  },
  {
    id: "restricted/run-as-non-root",
    description: "Every container is required to run as a user other than root.",
    fix: "Set runAsNonRoot to true.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        if (context.runAsNonRoot !== false) continue;
        yield { field: `${field}.runAsNonRoot`, message: "running as root is allowed" };
      }
      if (typeof podContext(object).context.runAsNonRoot === "boolean") return;
      for (const { context, field } of containerContexts(object)) {
        if (typeof context.runAsNonRoot === "boolean") continue;
        const fix = "Set runAsNonRoot to true, here or in the Pod's securityContext.";
        yield { field: `${field}.runAsNonRoot`, message: "nothing keeps the container from running as root", fix };
      }
    },
  },
  {
    id: "restricted/run-as-user",
    description: "Neither the Pod nor a container asks for user 0.",
    fix: "Remove runAsUser, or give a user other than 0.",
    *check({ object }) {
      for (const { context, field } of allContexts(object)) {
        if (context.runAsUser === 0) yield { field: `${field}.runAsUser`, message: "user 0 is root" };
      }
    },
  },
  {
    id: "restricted/seccomp",
    description: "Every Linux container has a seccomp profile, its own or the Pod's.",
    fix: "Set it to RuntimeDefault or Localhost, here or in the Pod's securityContext.",
    *check({ object }) {
      if (isWindows(object) || podContext(object).context.seccompProfile) return;
      for (const { context, field } of containerContexts(object)) {
        if (context.seccompProfile) continue;
        yield { field: `${field}.seccompProfile.type`, message: "the container has no seccomp profile" };
      }
    },
  },
  {
    id: "restricted/capabilities",
    description: "Every Linux container drops all capabilities, and adds back at most NET_BIND_SERVICE.",
    *check({ object }) {
      if (isWindows(object)) return;
      for (const { context, field } of containerContexts(object)) {
        if (!context.capabilities?.drop?.includes("ALL")) {
          const message = "the container keeps the runtime's default capabilities";
          yield { field: `${field}.capabilities.drop`, message, fix: "Add ALL to the list." };
        }
        for (const [at, name] of (context.capabilities?.add ?? []).entries()) {
          if (name === "NET_BIND_SERVICE" || !baselineCapabilities.has(name)) continue;
          const fix = "Remove it from the list: only NET_BIND_SERVICE is allowed.";
          yield { field: `${field}.capabilities.add[${at}]`, message: `the capability ${name} may not be added`, fix };
        }
      }
    },
  },
];
