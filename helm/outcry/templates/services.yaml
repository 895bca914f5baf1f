{{- /* The API's Service, and a headless one that names every pod, ready or not, for the StatefulSet and for Prometheus. */ -}}
apiVersion: v1
kind: Service
{{ include "outcry.metadata" (list . "") }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "outcry.selector" (list . (include "outcry.front" .)) | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
      protocol: TCP
      {{- with and .Values.httpRoute.enabled .Values.httpRoute.appProtocol }}
      appProtocol: {{ quote . }}
      {{- end }}
---
apiVersion: v1
kind: Service
{{ include "outcry.metadata" (list . "pods") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "outcry.releaseSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9100, targetPort: metrics, protocol: TCP}
    {{- if eq .Values.mode "cluster" }}
    - {name: link, port: 4000, targetPort: link, protocol: UDP}
    {{- end }}
