{{/*
Takes the root context, a file in generated/, which lists what each option adds, and the namespace of the replicas.
Gives the entries of the options that are on, as a YAML list.
*/}}
{{- define "gatehouse.generated" -}}
{{- $root := first . -}}
{{- $trustsAll := has "*" ($root.Values.trustedNamespaces | default list) -}}
{{- $values := deepCopy $root.Values -}}
{{- $_ := set $values "callerLookups" (not (or $trustsAll $values.clientCaConfigMap)) -}}
{{- /* An upgrade with --reuse-values has no such value. */ -}}
{{- $_ := set $values "enablePlanGate" (ne (toString $values.enablePlanGate) "false") -}}
{{- $text := $root.Files.Get (printf "generated/%s" (index . 1)) -}}
{{- $text = $text | replace "TERRAFORM_NAMESPACE" (quote ($values.terraformNamespace | default $root.Release.Namespace)) -}}
{{- $entries := list -}}
{{- range $option, $added := $text | replace "RELEASE_NAMESPACE" (quote (last .)) | fromYaml -}}
  {{- $isController := has (trimPrefix "controllers." $option) $values.controllers -}}
  {{- $isSource := eq $option (printf "certificates.%s" $values.certificates.source) -}}
  {{- $isSet := and (get $values $option) (ne (get $values $option | toString) "0") -}}
  {{- if or (eq $option "always") $isSet $isController $isSource -}}
    {{- $entries = concat $entries $added -}}
  {{- end -}}
{{- end -}}
{{- toYaml $entries -}}
{{- end }}
