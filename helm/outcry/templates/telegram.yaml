{{- /* The Telegram bridge and its Service. Only one process may poll a bot. A longer suffix would not fit in a label. */ -}}
{{- if .Values.secrets.botToken.name }}
{{ include "outcry.single" (list . "telegram" "bridge") }}
---
apiVersion: v1
kind: Service
{{ include "outcry.metadata" (list . "bridge") }}
spec:
  selector: {{- include "outcry.selector" (list . "telegram") | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}]
{{- end }}
