import { CloudResource } from "../../apis/cloud-resource.ts";
import { Configuration } from "../../apis/configuration.ts";
import { Context } from "../../apis/context.ts";
import { generatedConfiguration, type GeneratedConfiguration, type Order } from "../../apis/generated-configuration.ts";
import { pastLimitOf } from "../../apis/limits.ts";
import { Policy } from "../../apis/policy.ts";
import { Provider } from "../../apis/provider.ts";
import { Revision } from "../../apis/revision.ts";
import { kinds, type Kind, type Reader, type Source } from "../../index.ts";
import { revisionOf } from "../cloud-resource-revision.ts";
import { defaultsFor } from "../configuration-defaults.ts";
import { withDefaults } from "../matching/defaults.ts";
import { claimedOwner, provenOwner } from "./owner.ts";
import { ignoresValueFrom, resolveVariables, type ResolvedVariables } from "./variables.ts";
import type { Part, Resolved, Runnable } from "./view.ts";

/** What resolving a view may look up. */
export const resolvedReads: readonly Source[] = [kinds.Namespace, CloudResource, Revision, Policy, Context, Provider];

// The caches keep little of these kinds, so a whole object is read live.
export const WholeCloudResource: Kind<CloudResource> = { ...CloudResource, trim: undefined };
export const WholeConfiguration: Kind<Configuration> = { ...Configuration, trim: undefined };

/** Works out what Terraform would receive for one object. Each part is looked up once, and only if it is asked for. */
export class Subject {
  /** What rules see as the object: for a Configuration that is judged through its CloudResource, that CloudResource. */
  readonly object: Runnable;
  readonly #written: Runnable;
  readonly #cluster: Reader;
  readonly #parts: { [Name in Part]?: Promise<Resolved[Name]> } = {};
  readonly #resolved: Resolved;
  #found: Promise<GeneratedConfiguration | undefined> | undefined;
  #defaults: Promise<unknown> | undefined;

  constructor(written: Runnable, cluster: Reader, judgedAs = written) {
    this.object = judgedAs;
    this.#written = written;
    this.#cluster = cluster;
    this.#resolved = { object: judgedAs };
  }

  /**
   * Terranetes gives a generated Configuration none of its CloudResource's labels, so its writes are judged through the
   * CloudResource. Anyone else's are judged as they stand. With nobody asking, the CloudResource's status decides.
   */
  static async of(written: Runnable, isByController: () => boolean | undefined, cluster: Reader): Promise<Subject> {
    const mayBeGenerated = claimedOwner(written) !== undefined && isByController() !== false;
    const order = mayBeGenerated ? await provenOwner(written, isByController, cluster, WholeCloudResource) : undefined;
    return new Subject(written, cluster, order);
  }

  /**
   * Gives nothing if a part needs a spec or a Revision that is missing, which other rules report. With `variableNames`,
   * only the Contexts that feed those variables are looked up, and the others from Contexts may be unknown.
   */
  async resolve(parts: Iterable<Part>, variableNames?: readonly string[]): Promise<Resolved | undefined> {
    const resolved = this.#resolved;
    let variables: ResolvedVariables | undefined;
    for (const part of parts) {
      if (resolved[part] !== undefined) continue;
      if (part === "variables" && variableNames && (await this.#readsOtherContexts(variableNames))) {
        variables = (await this.#look(part, variableNames)) as ResolvedVariables;
        continue;
      }
      const value = await (this.#parts[part] ??= this.#look(part) as Promise<never>);
      if (value === undefined) return undefined;
      resolved[part] = value;
    }
    if (!variables) return resolved;
    const { object, namespace, module, provider } = resolved;
    return { object, namespace, module, provider, variables };
  }

  /** Whether Terraform would get none of its `valueFrom`. */
  async ignoresValueFrom(): Promise<boolean> {
    const configuration = await this.#configuration();
    return (
      !!configuration &&
      ignoresValueFrom(configuration.spec) &&
      ignoresValueFrom(await this.#withDefaults(configuration))
    );
  }

  /**
   * A fault in the variables proves nothing if the Policy defaults could not be merged in, as with files that hold no
   * Policy. The same lookup then throws here, which leaves the rule unchecked, whatever field it points at.
   */
  async requireDefaults(): Promise<void> {
    if (this.#written.kind === Configuration.kind) await (this.#defaults ??= defaultsFor(this.#written, this.#cluster));
  }

  async #readsOtherContexts(variableNames: readonly string[]): Promise<boolean> {
    const { valueFrom = [] } = (await this.#configuration())?.spec ?? {};
    return valueFrom.some(({ context, name, key }) => context && !variableNames.includes(name || key));
  }

  async #look(part: Part, variableNames?: readonly string[]): Promise<Resolved[Part]> {
    const cluster = this.#cluster;
    if (part === "namespace") {
      const name = this.#written.metadata.namespace ?? "default";
      return (
        (await cluster.get(kinds.Namespace, { name })) ?? { apiVersion: "v1", kind: "Namespace", metadata: { name } }
      );
    }
    const configuration = await this.#configuration();
    if (!configuration) return undefined;
    const { spec } = configuration;
    if (part === "module") return spec.module;
    if (part === "provider") {
      const name = spec.providerRef?.name;
      return (name ? await cluster.get(Provider, { name }) : undefined) ?? null;
    }
    if (this.object.kind !== CloudResource.kind) return resolveVariables(spec, [], cluster, variableNames);
    const inputs = (await revisionOf(this.object.spec?.plan, cluster))?.spec.inputs ?? [];
    return resolveVariables(await this.#withDefaults(configuration), inputs, cluster, variableNames);
  }

  /** A Configuration has had its Policy defaults merged in by the time that it is judged. */
  async #withDefaults(configuration: GeneratedConfiguration): Promise<GeneratedConfiguration["spec"]> {
    const { spec } = configuration;
    const defaults = this.#written.kind === CloudResource.kind ? await defaultsFor(configuration, this.#cluster) : [];
    return defaults.length > 0 ? { ...spec, variables: withDefaults(spec.variables, defaults) } : spec;
  }

  #configuration(): Promise<GeneratedConfiguration | undefined> | GeneratedConfiguration | undefined {
    const written = this.#written;
    if (!written.spec) return undefined;
    if (written.kind !== CloudResource.kind) return written as GeneratedConfiguration;
    return (this.#found ??= revisionOf(written.spec.plan, this.#cluster).then((revision) =>
      revision && !pastLimitOf(revision) ? generatedConfiguration(written as Order, revision) : undefined,
    ));
  }
}
