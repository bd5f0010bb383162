# docs/configuration.md describes each value.

# No image is published: build the project's Dockerfile, push it, and name it here.
image:
  repository: kube-gatehouse
  tag: "" # the chart's appVersion
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

enableNamespaceProtection: false
enableRevisionUpdateProtection: true
enableTerraformVersions: true
enableAutoApproval: false
enableAccessChecks: false
enablePlanGate: true
terraformNamespace: "" # where Terranetes and the Providers' Secrets are; by default, the release's
movingFrom: "" # during a move, the old release's namespace
controllerAccounts: []
maxWaiverDuration: 90d
auditInterval: 10m # 0 turns the background audit off
controllers: [provider, plan, run]
extraArgs: []

# Changing these restarts nothing. While all are empty, the chart leaves the ConfigMap to you.
settings:
  mode: "" # deny, warn or off
  rules: {} # rule id: mode
  logLevel: ""

webhooks:
  failurePolicy: Fail
  timeoutSeconds: 5
  annotations: {}

certificates:
  source: self-managed # or cert-manager, or secret
  issuerRef: {} # for cert-manager; by default the chart makes a CA
  secretName: "" # for secret; it holds tls.crt, tls.key and ca.crt

# Pods elsewhere get no verdict. Empty is kube-system and the release's namespace, and ["*"] turns the check off.
trustedNamespaces: []
# Where the API server shows a client certificate: a ConfigMap with its CA under ca.crt.
clientCaConfigMap: ""

service:
  port: 443

ports:
  webhooks: 10081
  health: 9091
  metrics: 9090

replicas: 2
shutdownDelaySeconds: 5
resources:
  requests:
    cpu: 100m
    memory: 192Mi
  limits:
    memory: 512Mi
podDisruptionBudget:
  enabled: true
podAnnotations: {}
podLabels: {}
runAsUser: 65532
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: # one with no labelSelector selects these Pods
  - { topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }
  - { topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }

# Turn this on where the API server cannot reach Pod addresses. Each replica then needs a node of its own.
hostNetwork: false

# This policy admits traffic to the three ports, so that the Pods can be reached in a namespace that denies all ingress.
networkPolicy:
  enabled: true
  webhooksFrom: [] # anywhere
  metricsFrom: [] # anywhere

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

alerts:
  enabled: false
  labels: {}

dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
