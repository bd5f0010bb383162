apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}

{{- /* The empty namespace stands for the whole cluster. */}}
{{- $byNamespace := dict }}
{{- range include "gatehouse.generated" (list . "rbac.yaml") | fromYamlArray }}
  {{- $namespace := .namespace | default "" }}
  {{- $_ := set $byNamespace $namespace (append (get $byNamespace $namespace | default list) (omit . "namespace")) }}
{{- end }}

{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" "gatehouse" "labels" (include "gatehouse.labels" $ | fromYaml) }}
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
  name: gatehouse
subjects:
  - kind: ServiceAccount
    name: gatehouse
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
