{{- /* A drain takes one router and one node at a time. `serve` has no budget, which could only block every drain. */ -}}
{{- if eq .Values.mode "cluster" }}
{{- range list "router" "node" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "outcry.metadata" (list $ .) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "outcry.selector" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
