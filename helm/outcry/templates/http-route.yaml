{{- /* The API, the WebSocket and the page, on a host of their own behind a Gateway. */ -}}
{{- with .Values.httpRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}
{{- fail "httpRoute.parentRefs is required: the Gateway to attach to" }}
{{- end }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "outcry.metadata" (list $ "") }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  parentRefs: {{ toJson .parentRefs }}
  hostnames: [{{ required "httpRoute.host is required" .host | quote }}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /}}]
      backendRefs: [{name: {{ include "outcry.name" $ }}, port: {{ $.Values.service.port }}}]
    {{- if $.Values.secrets.botToken.name }}
    - matches: [{path: {type: PathPrefix, value: /telegram}}]
      backendRefs: [{name: {{ include "outcry.name" $ }}-bridge, port: 80}]
    {{- end }}
{{- end }}
{{- end }}
