{{/* The Secret to mount. Empty when the service issues its own certificates. */}}
{{- define "gatehouse.mountedSecret" -}}
{{- with .Values.certificates -}}
  {{- if and .secretName (ne .source "secret") -}}
    {{- fail "certificates.secretName is used only with certificates.source=secret" -}}
  {{- else if and .issuerRef (ne .source "cert-manager") -}}
    {{- fail "certificates.issuerRef is used only with certificates.source=cert-manager" -}}
  {{- else if eq .source "secret" -}}
    {{- required "certificates.source=secret needs certificates.secretName" .secretName -}}
  {{- else if eq .source "cert-manager" -}}
    gatehouse-tls
  {{- end -}}
{{- end -}}
{{- end }}
