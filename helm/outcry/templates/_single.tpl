{{/* One pod on a volume. A StatefulSet ends the old pod before it starts the new one.
Takes the root context, the component, and a suffix for the name. */}}
{{- define "outcry.single" -}}
{{- $root := index . 0 -}}
{{- $component := index . 1 -}}
{{- $suffix := index . 2 -}}
{{- $volume := (get $root.Values $component).volume -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "outcry.metadata" (list $root $suffix) }}
spec:
  serviceName: {{ include "outcry.name" $root }}-pods
  replicas: 1
  # Otherwise a pod that never became ready would not be replaced by the upgrade that mends it.
  podManagementPolicy: Parallel
  {{- include "outcry.pod" (list $root $component) | nindent 2 }}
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
