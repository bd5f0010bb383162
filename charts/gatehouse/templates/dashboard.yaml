{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse-dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  gatehouse.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
