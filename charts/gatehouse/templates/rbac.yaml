apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}

{{- include "gatehouse.roles" (list . .Release.Namespace (dict "name" "gatehouse")) }}

{{- /*
A move takes over the old replicas' roles while they still answer, so they get a copy. As a hook it is made before
anything else changes, and it outlasts the upgrade that stops calling them.
*/}}
{{- with .Values.movingFrom }}
  {{- if or (eq . $.Release.Namespace) (not $.Values.terraformNamespace) }}
    {{- fail "movingFrom needs another namespace than the release's, and terraformNamespace" }}
  {{- end }}
  {{- $hook := dict "name" "gatehouse-moving" "annotations" (dict "helm.sh/hook" "pre-install") }}
  {{- include "gatehouse.roles" (list $ . $hook) }}
{{- end }}
