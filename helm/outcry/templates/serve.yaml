{{- /* `outcry serve`: one pod on a volume. A StatefulSet ends the old pod before it starts the new one. */ -}}
{{- if eq .Values.mode "serve" }}
{{- $volume := .Values.serve.volume }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "outcry.metadata" (list . "serve") }}
spec:
  serviceName: {{ include "outcry.name" . }}-pods
  replicas: 1
  # Otherwise a pod that never became ready would not be replaced by the upgrade that mends it.
  podManagementPolicy: Parallel
  {{- include "outcry.pod" (list . "serve") | nindent 2 }}
  {{- if not $volume.existingClaim }}
  # The claim outlives the release.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $volume.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $volume.size }}}
  {{- end }}
{{- end }}
