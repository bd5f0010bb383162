import { basename } from "node:path";
import type { Reported } from "../report.ts";
import type { Manifests } from "./manifests.ts";

/** Warns of the first Kustomization, which is known by its file's name when it leaves out its kind. */
export function unbuiltKustomization({ manifests, files }: Manifests, command: string): Reported | undefined {
  const typed = manifests.find(
    ({ value: { apiVersion } }) => typeof apiVersion === "string" && apiVersion.startsWith("kustomize.config.k8s.io/"),
  );
  const file = files.find((path) => /^kustomization(?:\.ya?ml)?$/i.test(basename(path)));
  const location = typed?.locate("kind") ?? (file && { file, line: 1, column: 1, text: undefined });
  if (!location) return undefined;
  const message = "no object in the files was checked, and a Kustomization is not built";
  const fix = `Check what it builds: kustomize build | ${command} check -`;
  return { rule: "file/template", severity: "warn", field: "", message, fix, location };
}
