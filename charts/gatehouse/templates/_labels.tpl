{{/*
Objects are named gatehouse whatever the release is called: the service finds its own by that name, and a cluster has
room for one release.
*/}}

{{- define "gatehouse.selectorLabels" -}}
app.kubernetes.io/name: gatehouse
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gatehouse.labels" -}}
{{ include "gatehouse.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes the root context, a name and, optionally, more labels. */}}
{{- define "gatehouse.metadata" -}}
{{- $root := first . -}}
{{- $more := first (slice . 2) | default dict -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- merge (include "gatehouse.labels" $root | fromYaml) $more | toYaml | nindent 2 }}
{{- end }}
