{{- /* A cluster's nodes. They keep nothing on disk. */ -}}
{{- if eq .Values.mode "cluster" }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "outcry.metadata" (list . "node") }}
spec:
  serviceName: {{ include "outcry.name" . }}-pods
  replicas: {{ .Values.node.replicas }}
  # Nodes start together, and are still updated one at a time.
  podManagementPolicy: Parallel
  # A node is ready once it has joined. This lets it load its share and its standbys before the next one leaves.
  minReadySeconds: 30
  {{- include "outcry.pod" (list . "node") | nindent 2 }}
{{- end }}
