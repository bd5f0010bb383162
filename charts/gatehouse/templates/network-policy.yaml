{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gatehouse.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* Ports are given by name, so that old and new Pods can both be reached while a port number changes. */}}
    {{- range $name, $_ := .Values.ports }}
    - ports:
        - port: {{ $name }}
          protocol: TCP
      {{- with get $.Values.networkPolicy (print $name "From") }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
