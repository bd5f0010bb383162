{{/*
Takes the root context and "mutating" or "validating". Gives those webhooks, as a YAML list.

Replicas that are running may lack the route of a webhook that an upgrade adds. Such a webhook gets a condition that
matches nothing, which the service removes when the rollout is over.
*/}}
{{- define "gatehouse.webhooks" -}}
{{- $root := first . -}}
{{- $pending := dict "name" "kube-gatehouse.io/awaits-rollout" "expression" "false" -}}
{{- $stored := lookup "admissionregistration.k8s.io/v1" (printf "%sWebhookConfiguration" (title (last .))) "" "gatehouse" -}}
{{- $served := list -}}
{{- range $stored.webhooks -}}
  {{- if not (has $pending (.matchConditions | default list)) -}}
    {{- $served = append $served .name -}}
  {{- end -}}
{{- end -}}

{{- $called := $root.Values.movingFrom | default $root.Release.Namespace -}}
{{- $webhooks := include "gatehouse.generated" (list $root (printf "%s-webhooks.yaml" (last .)) $called) | fromYamlArray -}}
{{- range $webhooks -}}
  {{- $_ := set . "failurePolicy" $root.Values.webhooks.failurePolicy -}}
  {{- $_ := set . "timeoutSeconds" $root.Values.webhooks.timeoutSeconds -}}
  {{- $_ := set .clientConfig.service "port" $root.Values.service.port -}}
  {{- if and $stored (not (has .name $served)) -}}
    {{- $_ := set . "matchConditions" (append (.matchConditions | default list) $pending) -}}
  {{- end -}}
{{- end -}}
{{- toYaml $webhooks -}}
{{- end }}
