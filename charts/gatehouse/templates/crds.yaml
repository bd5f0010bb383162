{{- /* Our own kinds only. Deleting one would delete users' objects, so an uninstall keeps them. */}}
{{- range .Files.Get "generated/own-crds.yaml" | fromYamlArray }}
{{- /* Helm refuses to take over a CRD that another release, or the service itself, made. */}}
{{- $stored := lookup .apiVersion .kind "" .metadata.name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $stored) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) }}
{{- $isMoving := and $.Values.movingFrom (eq (first $owner) $.Values.movingFrom) }}
{{- if or (not $stored) $isMoving (deepEqual $owner (list $.Release.Namespace $.Release.Name)) }}
{{- $_ := set .metadata "labels" (merge .metadata.labels (include "gatehouse.labels" $ | fromYaml)) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
