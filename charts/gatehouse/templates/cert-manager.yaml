{{- /*
The service publishes the CA, not cert-manager's injector: the injector replaces a CA at once, while replicas go on
serving the old certificate until the kubelet updates their files.
*/}}
{{- if eq .Values.certificates.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}
spec:
  secretName: {{ include "gatehouse.mountedSecret" . }}
  dnsNames:
    - gatehouse.{{ .Release.Namespace }}.svc
    {{- with .Values.movingFrom }}
    - gatehouse.{{ . }}.svc
    {{- end }}
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Always
  issuerRef:
    {{- .Values.certificates.issuerRef | default (dict "name" "gatehouse-ca") | toYaml | nindent 4 }}
{{- if not .Values.certificates.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse-ca") | nindent 2 }}
spec:
  secretName: gatehouse-ca
  isCA: true
  commonName: gatehouse-ca
  duration: 87600h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
  issuerRef:
    name: gatehouse-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse-ca") | nindent 2 }}
spec:
  ca:
    secretName: gatehouse-ca
{{- end }}
{{- end }}
