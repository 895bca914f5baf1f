{{- /* Only the release's own pods reach the nodes' links. They always reach the API, as the Telegram bridge must. */ -}}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $own := dict "matchLabels" (include "outcry.releaseSelector" $ | fromYaml) | toJson }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "outcry.metadata" (list $ "") }}
spec:
  podSelector: {{ $own }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 3000, protocol: TCP}]
      {{- with .clientsFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: 9100, protocol: TCP}]
      from: {{ .metricsFrom | default (list (dict "namespaceSelector" dict)) | toJson }}
    - ports: [{port: 4000, protocol: UDP}, {port: 3000, protocol: TCP}]
      from: [{podSelector: {{ $own }}}]
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - ports: [{port: 4000, protocol: UDP}, {port: 3000, protocol: TCP}]
      to: [{podSelector: {{ $own }}}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
