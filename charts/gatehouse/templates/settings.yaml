{{- /* YAML reads a bare off as false. */}}
{{- $data := dict }}
{{- with .Values.settings }}
  {{- if kindIs "bool" .mode }}
    {{- $_ := set $data "mode" "off" }}
  {{- else if .mode }}
    {{- $_ := set $data "mode" .mode }}
  {{- end }}
  {{- with .logLevel }}
    {{- $_ := set $data "logLevel" . }}
  {{- end }}

  {{- /* The service would ignore all the settings over one bad rule, so it is refused here. */}}
  {{- $known := $.Files.Get "generated/rules.yaml" | fromYaml }}
  {{- range $id, $mode := .rules }}
    {{- $mode = $mode | default "off" }}
    {{- $isGuardrail := regexMatch "^guardrail/([-a-z0-9.]+|[*])/([-a-z0-9]+|[*])$" $id }}
    {{- if not (or $isGuardrail (has $id (concat $known.relaxable $known.alwaysEnforced))) }}
      {{- fail (printf "settings.rules: there is no rule %q (see docs/rules.md)" $id) }}
    {{- else if and (has $id $known.alwaysEnforced) (not (has $mode (list "deny" "strict"))) }}
      {{- fail (printf "settings.rules: rule %q cannot be relaxed" $id) }}
    {{- end }}
    {{- $_ := set $data "rules" (printf "%s%s: %s\n" (get $data "rules") $id $mode) }}
  {{- end }}
{{- end }}

{{- if $data }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gatehouse.metadata" (list . "gatehouse-settings") | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
