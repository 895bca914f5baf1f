{{- /* `outcry serve`. */ -}}
{{- if eq .Values.mode "serve" }}
{{ include "outcry.single" (list . "serve" "serve") }}
{{- end }}
