{{- /* No caBundle is rendered. The service writes it, so Helm never owns, wipes or contests that field. */}}
{{- range $phase := list "mutating" "validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ title $phase }}WebhookConfiguration
metadata:
  name: gatehouse
  labels:
    {{- include "gatehouse.labels" $ | nindent 4 }}
    kube-gatehouse/operator: gatehouse
  {{- with $.Values.webhooks.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- include "gatehouse.webhooks" (list $ $phase) | nindent 2 }}
{{- end }}
