{{- if eq (int .Values.service.port) (int .Values.ports.metrics) }}
  {{- fail "service.port and ports.metrics must differ: the Service has both" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}
spec:
  selector:
    {{- include "gatehouse.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhooks
      port: {{ .Values.service.port }}
      targetPort: webhooks
      appProtocol: https
    - name: metrics
      port: {{ .Values.ports.metrics }}
      targetPort: metrics
