import { containersOf, type Fault, type kinds, type ObjectOf, type Rule } from "kube-gatehouse";

export type Pod = ObjectOf<typeof kinds.Pod>;
type PodSpec = NonNullable<Pod["spec"]>;
type PodContext = NonNullable<PodSpec["securityContext"]>;
type ContainerContext = NonNullable<PodSpec["containers"][number]["securityContext"]>;

/** A rule that needs nothing but the Pod. */
export interface PodRule extends Rule<Pod> {
  check(request: { object: Pod }): Iterable<Fault>;
}

/** A security context and its path. One that the Pod leaves out is given as empty. */
interface Located<Context> {
  context: Context;
  field: string;
}

export function podContext(pod: Pod): Located<PodContext> {
  return { context: pod.spec?.securityContext ?? {}, field: "spec.securityContext" };
}

export function* containerContexts(pod: Pod): Generator<Located<ContainerContext>> {
  for (const { container, field } of containersOf(pod)) {
    yield { context: container.securityContext ?? {}, field: `${field}.securityContext` };
  }
}

/** For the settings that both a Pod and its containers can have. */
export function* allContexts(pod: Pod): Generator<Located<PodContext | ContainerContext>> {
  yield podContext(pod);
  yield* containerContexts(pod);
}
