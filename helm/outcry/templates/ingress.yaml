{{- /* The API, the WebSocket and the page, on a host of their own. */ -}}
{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "ingress.host is required" .host | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "outcry.metadata" (list $ "") }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls: [{hosts: [{{ $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "outcry.name" $ }}
                port: {name: http}
          {{- if $.Values.secrets.botToken.name }}
          - path: /telegram
            pathType: Prefix
            backend:
              service:
                name: {{ include "outcry.name" $ }}-bridge
                port: {name: http}
          {{- end }}
{{- end }}
{{- end }}
