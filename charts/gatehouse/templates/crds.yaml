{{- /* These are templates so that --skip-crds installs them too. Deleting one would delete users' objects. */}}
{{- range .Files.Get "generated/own-crds.yaml" | fromYamlArray }}
{{- /* Helm refuses to take over a CRD that another release, or the service itself, made. */}}
{{- $stored := lookup .apiVersion .kind "" .metadata.name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $stored) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) }}
{{- if or (not $stored) (deepEqual $owner (list $.Release.Namespace $.Release.Name)) }}
{{- $_ := set .metadata "labels" (merge .metadata.labels (include "gatehouse.labels" $ | fromYaml)) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
