{{/* Takes the root context, the namespace of the replicas, and metadata. Gives their account's roles and bindings. */}}
{{- define "gatehouse.roles" }}
{{- $root := first . }}
{{- $home := index . 1 }}
{{- $given := last . }}
{{- $needed := include "gatehouse.generated" (list $root "rbac.yaml" $home) | fromYamlArray }}
{{- $webhooks := print (include "gatehouse.webhooks" (list $root "mutating")) (include "gatehouse.webhooks" (list $root "validating")) }}
{{- if contains "kube-gatehouse.io/awaits-rollout" $webhooks }}
  {{- $needed = append $needed (dict "namespace" $home "apiGroups" (list "apps") "resources" (list "deployments") "resourceNames" (list "gatehouse") "verbs" (list "get")) }}
{{- end }}

{{- /* The empty namespace stands for the whole cluster. */}}
{{- $byNamespace := dict }}
{{- range $needed }}
  {{- $namespace := .namespace | default "" }}
  {{- $_ := set $byNamespace $namespace (append (get $byNamespace $namespace | default list) (omit . "namespace")) }}
{{- end }}

{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := merge (dict "labels" (include "gatehouse.labels" $root | fromYaml)) $given }}
{{- if $namespace }}
  {{- $_ := set $metadata "namespace" $namespace }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- uniq $rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $given.name }}
subjects:
  - kind: ServiceAccount
    name: gatehouse
    namespace: {{ quote $home }}
{{- end }}
{{- end }}
