import { declaredRules } from "../../../runtime/operator/operator.ts";
import { objectNames } from "../../../runtime/operator/options.ts";
import { messageOf, nameList } from "../../../runtime/base/text.ts";
import { kinds } from "../../../runtime/kube/builtin-kinds.ts";
import { parseSettings } from "../../../runtime/operator/settings.ts";
import { fine, problem, warning, type Diagnosis } from "../diagnosis.ts";
import type { Installation } from "../installation.ts";

/** The live settings are ones that the replicas accept. Whatever they relax is pointed out. */
export async function checkSettings({ client, assembly, options }: Installation): Promise<Diagnosis[]> {
  const { namespace } = assembly;
  const name = objectNames(assembly, options).settings;
  const known = declaredRules(assembly);
  if (!name || known.length === 0) return [];
  const title = `ConfigMap ${namespace}/${name}`;
  const configMap = await client.get(kinds.ConfigMap, { namespace, name });
  if (!configMap) return [fine(`there is no ${title}, so every rule applies as declared`)];

  const edit = `the chart's settings value or, without one: kubectl -n ${namespace} edit configmap ${name}`;
  const settings = await parseSettings(configMap.data ?? {}, known).catch(messageOf);
  if (typeof settings === "string") return [problem(`the replicas ignore ${title}: ${settings}`, `Correct ${edit}`)];
  const relaxed = [["mode", settings.mode], ...settings.rules].filter(([, mode]) => mode === "warn" || mode === "off");
  if (relaxed.length === 0) return [fine(`${title} is valid, and relaxes no rule`)];
  const listed = nameList(relaxed.map(([id, mode]) => `${id}: ${mode}`));
  return [warning(`${title} relaxes rules (${listed})`, `If that is no longer meant, change ${edit}`)];
}
