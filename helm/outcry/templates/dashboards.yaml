{{- /* The dashboards of dashboards/, for Grafana's sidecar. */ -}}
{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "outcry.metadata" (list $ "dashboards") }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar puts every ConfigMap's files in one folder, hence the prefix. */}}
  {{- range $path, $_ := $.Files.Glob "dashboards/*.json" }}
  outcry-{{ base $path }}: | {{- $.Files.Get $path | trim | nindent 4 }}
  {{- else }}
  {{- fail "the chart's `dashboards` must be a link to the repository's" }}
  {{- end }}
{{- end }}
{{- end }}
