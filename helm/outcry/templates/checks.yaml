{{- /* Refuses values that are each well-formed but do not go together. It makes no object. */ -}}
{{- with .Values }}
{{- if and .secrets.jwks.name .clients.jwksUrl }}
{{- fail "set secrets.jwks.name or clients.jwksUrl, not both" }}
{{- end }}
{{- if and .archive.keepJournal (not .archive.url) }}
{{- fail "archive.keepJournal needs archive.url" }}
{{- end }}
{{- if ne (empty .secrets.archiveKeyId.name) (empty .secrets.archiveKey.name) }}
{{- fail "secrets.archiveKeyId.name and secrets.archiveKey.name go together" }}
{{- end }}
{{- if eq .mode "cluster" }}
{{- $_ := required "secrets.cluster.name is required: a Secret with 32 random bytes or more" .secrets.cluster.name }}
{{- $_ = or .secrets.jwt.name .secrets.jwks.name .clients.jwksUrl | required "routers need secrets.jwt.name, secrets.jwks.name or clients.jwksUrl" }}
{{- if ne (empty .scylla.user) (empty .secrets.scyllaPassword.name) }}
{{- fail "scylla.user and secrets.scyllaPassword.name go together" }}
{{- end }}
{{- $secrets := .secrets }}
{{- range $key, $needed := dict "redisKey" "redisCert" "scyllaKey" "scyllaCert" "scyllaCert" "scyllaCa" }}
{{- if and (get $secrets $key).name (not (get $secrets $needed).name) }}
{{- fail (printf "secrets.%s.name needs secrets.%s.name" $key $needed) }}
{{- end }}
{{- end }}
{{- if and .router.autoscaling.enabled (gt (int .router.replicas) (int .router.autoscaling.maxReplicas)) }}
{{- fail "router.replicas is over router.autoscaling.maxReplicas" }}
{{- end }}
{{- end }}
{{- if .secrets.botToken.name }}
{{- $_ := required "the Telegram bridge signs tokens, so it needs secrets.jwt.name" .secrets.jwt.name }}
{{- if and (or .clients.jwtIssuer .clients.jwtAudience) (not (or .secrets.jwks.name .clients.jwksUrl)) }}
{{- fail "the Telegram bridge's tokens name no issuer or audience: clear clients.jwtIssuer and clients.jwtAudience" }}
{{- end }}
{{- end }}
{{- if and .monitoring.rules.enabled (not .monitoring.serviceMonitor.enabled) }}
{{- fail "monitoring.rules needs monitoring.serviceMonitor, whose labels the alerts select" }}
{{- end }}
{{- end }}
