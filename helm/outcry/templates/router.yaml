{{- /* A cluster's routers, and their autoscaler. */ -}}
{{- if eq .Values.mode "cluster" }}
{{- $router := .Values.router }}
apiVersion: apps/v1
kind: Deployment
{{ include "outcry.metadata" (list . "router") }}
spec:
  {{- if not $router.autoscaling.enabled }}
  replicas: {{ $router.replicas }}
  {{- end }}
  # One at a time, so that only one router's sockets reconnect at once.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- include "outcry.pod" (list . "router") | nindent 2 }}
{{- if $router.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "outcry.metadata" (list . "router") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "outcry.name" . }}-router}
  minReplicas: {{ $router.replicas }}
  maxReplicas: {{ $router.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $router.autoscaling.cpuPercent }}}
  behavior:
    # Load dips between deadlines, and each router that goes takes its sockets with it.
    scaleDown:
      stabilizationWindowSeconds: 900
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
{{- end }}
