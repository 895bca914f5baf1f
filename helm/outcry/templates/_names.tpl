{{/* Names and labels. Templates that take a list want the root context, then the component: router, node, serve or telegram. */}}

{{/* Short enough for "-router", and for the hash that a StatefulSet adds to make a label. */}}
{{- define "outcry.name" -}}
{{- $name := ternary .Release.Name (printf "%s-outcry" .Release.Name) (contains "outcry" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- $name = printf "%s-%s" (trunc 38 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* Prometheus's `job`, which tells one release from another. */}}
{{- define "outcry.job" -}}
{{ .Release.Namespace }}/{{ include "outcry.name" . }}
{{- end }}

{{/* The component that clients connect to. */}}
{{- define "outcry.front" -}}
{{ ternary "router" "serve" (eq .Values.mode "cluster") }}
{{- end }}

{{- define "outcry.releaseSelector" -}}
app.kubernetes.io/name: outcry
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "outcry.selector" -}}
{{ include "outcry.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* An object's `metadata`, ending in its labels. Takes the root context and a suffix for the name. */}}
{{- define "outcry.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "outcry.name" $root }}{{ with last . }}-{{ . }}{{ end }}
  namespace: {{ quote $root.Release.Namespace }}
  labels:
    {{- include "outcry.releaseSelector" $root | nindent 4 }}
    app.kubernetes.io/version: {{ quote $root.Chart.AppVersion }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
    helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}
