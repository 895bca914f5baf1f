{{/* The `selector` and `template` of each workload. */}}
{{- define "outcry.pod" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $values := $root.Values -}}
{{- $pod := get $values $component -}}
{{- $files := (include "outcry.secrets" . | fromYaml).files -}}
{{- $claim := and $pod.volume $pod.volume.existingClaim -}}
{{- $selector := include "outcry.selector" . | fromYaml -}}
selector:
  matchLabels: {{- toYaml $selector | nindent 4 }}
template:
  metadata:
    labels: {{- merge dict $selector (default dict $pod.podLabels) | toYaml | nindent 6 }}
    {{- with $pod.podAnnotations }}
    annotations: {{- toYaml . | nindent 6 }}
    {{- end }}
  spec:
    automountServiceAccountToken: false
    # A Service named `outcry-…` would otherwise set OUTCRY_* variables of its own.
    enableServiceLinks: false
    # The pause before SIGTERM, then 10 s for a request to end, or 25 s for shards to be loaded elsewhere and handed over, with room to spare.
    terminationGracePeriodSeconds: 45
    securityContext:
      runAsNonRoot: true
      fsGroupChangePolicy: OnRootMismatch
      seccompProfile: {type: RuntimeDefault}
      {{- range $name, $id := $values.podSecurityContext }}
      {{- if $id }}
      {{ $name }}: {{ int64 $id }}
      {{- end }}
      {{- end }}
    {{- with $values.image.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    {{- with pick $pod "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- if not $pod.volume }}
    topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- toYaml $selector | nindent 12 }}
      {{- end }}
    {{- end }}
    containers:
      - name: outcry
        image: "{{ required "image.repository is required: build the Dockerfile, and push it" $values.image.repository }}:{{ default $root.Chart.AppVersion $values.image.tag }}"
        imagePullPolicy: {{ $values.image.pullPolicy }}
        args: [{{ $component }}]
        env: {{- include "outcry.environment" . | trim | nindent 10 }}
        ports:
          - {name: metrics, containerPort: 9100, protocol: TCP}
          {{- if eq $component "node" }}
          - {name: link, containerPort: 4000, protocol: UDP}
          {{- else }}
          - {name: http, containerPort: 3000, protocol: TCP}
          {{- end }}
        # Equal requests and limits of whole CPUs get cores of their own, where the kubelet's CPU policy is `static`.
        resources:
          {{- range list "requests" "limits" }}
          {{ . }}: {cpu: "{{ int64 $pod.cpus }}", memory: {{ quote $pod.memory }}}
          {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        # /healthz depends on no store or peer, so neither a long recovery nor an outage restarts a pod.
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 1
          timeoutSeconds: 1
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        # Every router is unready at once while a shard has no owner. A minute's grace keeps them in the Service
        # through a failover, when they hold requests.
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: {{ ternary 5 30 (eq $component "node") }}
        {{- if eq $component "router" }}
        # Proxies take a moment to learn that the pod is leaving.
        lifecycle:
          preStop:
            exec: {command: [sleep, "10"]}
        {{- end }}
        {{- if or $files $pod.volume }}
        volumeMounts:
          {{- if $files }}
          - {name: files, mountPath: /etc/outcry, readOnly: true}
          {{- end }}
          {{- if $pod.volume }}
          - {name: data, mountPath: /data}
          {{- end }}
        {{- end }}
    {{- if or $files $claim }}
    volumes:
      {{- with $files }}
      - name: files
        projected:
          sources:
            {{- range $key, $_ := . }}
            {{- $secret := get $values.secrets $key }}
            - secret:
                name: {{ quote $secret.name }}
                items: [{key: {{ quote $secret.key }}, path: {{ $key }}}]
            {{- end }}
      {{- end }}
      {{- with $claim }}
      - name: data
        persistentVolumeClaim: {claimName: {{ quote . }}}
      {{- end }}
    {{- end }}
{{- end }}
