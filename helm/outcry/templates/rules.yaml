{{- /* The alerts of dashboards/alerts.yaml, narrowed to this release, and its pods' memory limits. */ -}}
{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $job := include "outcry.job" $ }}
{{- $text := $.Files.Get "dashboards/alerts.yaml" | required "the chart's `dashboards` must be a link to the repository's" }}
{{- $groups := ($text | replace `job="outcry"` (printf `job="%s"` $job) | fromYaml).groups }}
{{- $runbook := .runbookUrl }}
{{- range $groups }}
{{- range .rules }}
{{- /* Alertmanager's routes commonly go by namespace, which the alerts' sums drop. */}}
{{- $_ := set .labels "namespace" $.Release.Namespace }}
{{- if $runbook }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $runbook (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "outcry.metadata" (list $ "") }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: outcry-limits
      rules:
        {{- range ternary (list "router" "node") (list "serve") (eq $.Values.mode "cluster") }}
        - record: outcry:memory_limit_bytes
          expr: vector({{ (get $.Values .).memory | replace "Mi" " * 2^20" | replace "Gi" " * 2^30" }})
          labels: {job: {{ quote $job }}, component: {{ . }}}
        {{- end }}
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
