{{- $secret := include "gatehouse.mountedSecret" . }}
{{- if ne (values .Values.ports | toStrings | uniq | len) 3 }}
  {{- fail "ports.webhooks, ports.health and ports.metrics must differ" }}
{{- end }}
{{- if and .Values.hostNetwork (has "10250" (values .Values.ports | toStrings)) }}
  {{- fail "with hostNetwork, no port can be 10250: the kubelet listens there" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | int }}
  # The rollout moves on only once a new replica has stayed ready for this long.
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- if .Values.hostNetwork }}
      # An old replica stops first. A new one could otherwise wait for ever for a node whose ports are free.
      maxUnavailable: 1
      maxSurge: 0
      {{- else }}
      maxUnavailable: 0
      maxSurge: 1
      {{- end }}
  selector:
    matchLabels:
      {{- include "gatehouse.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gatehouse.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: gatehouse
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # The grace period covers the shutdown delay, then 10 s for reviews in flight and 2 s for events.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      securityContext:
        runAsNonRoot: true
        {{- with .Values.runAsUser }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gatehouse
          {{- with .Values.image }}
          image: {{ printf "%s:%s%s" .repository (.tag | default $.Chart.AppVersion) (empty .digest | ternary "" (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --enable-webhooks-registration=false
            - --webhooks-port={{ .Values.ports.webhooks }}
            - --health-port={{ .Values.ports.health }}
            - --metrics-port={{ .Values.ports.metrics }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --controllers={{ join "," .Values.controllers }}
            - --enable-namespace-protection={{ .Values.enableNamespaceProtection }}
            - --enable-revision-update-protection={{ .Values.enableRevisionUpdateProtection }}
            - --enable-terraform-versions={{ .Values.enableTerraformVersions }}
            - --enable-auto-approval={{ .Values.enableAutoApproval }}
            {{- if .Values.enableAccessChecks }}
            - --enable-access-checks
            {{- end }}
            {{- if eq (toString .Values.enablePlanGate) "false" }}
            - --enable-plan-gate=false
            {{- end }}
            {{- with .Values.terraformNamespace }}
            - --terraform-namespace={{ . }}
            {{- end }}
            {{- with .Values.controllerAccounts }}
            - {{ printf "--controller-accounts=%s" (join "," .) | quote }}
            {{- end }}
            {{- with .Values.maxWaiverDuration }}
            - --max-waiver-duration={{ . }}
            {{- end }}
            {{- with .Values.auditInterval }}
            - --audit-interval={{ . }}
            {{- end }}
            {{- if $secret }}
            - --tls-dir=/etc/gatehouse/tls
            - --tls-cert=tls.crt
            - --tls-key=tls.key
            - --tls-ca=ca.crt
            {{- end }}
            {{- with .Values.trustedNamespaces }}
            - {{ printf "--trusted-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- if .Values.clientCaConfigMap }}
            - --client-ca=/etc/gatehouse/client-ca/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            {{- range $name, $port := .Values.ports }}
            - name: {{ $name }}
              containerPort: {{ $port }}
            {{- end }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 4
          # This probe allows many failures, because restarting a busy replica only adds to the load on the others.
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- $volumes := dict }}
          {{- with $secret }}
            {{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" .)) }}
          {{- end }}
          {{- with .Values.clientCaConfigMap }}
            {{- $_ := set $volumes "client-ca" (dict "configMap" (dict "name" .)) }}
          {{- end }}
          {{- if $volumes }}
          volumeMounts:
            {{- range $name, $_ := $volumes }}
            - name: {{ $name }}
              mountPath: /etc/gatehouse/{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
          {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- /* Counting the replicas that a rollout is about to remove could put all the new ones on one node. */}}
      {{- $ownPods := dict "labelSelector" (dict "matchLabels" (include "gatehouse.selectorLabels" . | fromYaml)) "matchLabelKeys" (list "pod-template-hash") }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge (dict) . (hasKey . "labelSelector" | ternary (dict) $ownPods) | toYaml | indent 10 | trim }}
        {{- end }}
      {{- end }}
