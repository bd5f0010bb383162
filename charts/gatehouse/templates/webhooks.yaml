{{- /* No caBundle is rendered. The service writes it, so Helm never owns, wipes or contests that field. */}}
{{- range $phase := list "mutating" "validating" }}
{{- $webhooks := include "gatehouse.generated" (list $ (printf "%s-webhooks.yaml" $phase)) | fromYamlArray }}
{{- range $webhooks }}
  {{- $_ := set . "failurePolicy" $.Values.webhooks.failurePolicy }}
  {{- $_ := set . "timeoutSeconds" $.Values.webhooks.timeoutSeconds }}
  {{- $_ := set .clientConfig.service "port" $.Values.service.port }}
{{- end }}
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
  {{- toYaml $webhooks | nindent 2 }}
{{- end }}
