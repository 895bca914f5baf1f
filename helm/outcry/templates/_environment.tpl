{{/* A container's OUTCRY_* variables. Each process gets only the secrets that it uses. */}}

{{/* The keys of `secrets` that a component uses and that are set, each with its variable. */}}
{{- define "outcry.secrets" -}}
{{- $values := (first .).Values -}}
{{- $clients := dict "jwt" "JWT_SECRET" "jwks" "JWKS" -}}
{{- $cluster := dict "cluster" "CLUSTER_SECRET" "redisPassword" "REDIS_PASSWORD"
  "redisCa" "REDIS_TLS_CA" "redisCert" "REDIS_TLS_CERT" "redisKey" "REDIS_TLS_KEY" -}}
{{- $scylla := dict "scyllaPassword" "SCYLLA_PASSWORD"
  "scyllaCa" "SCYLLA_TLS_CA" "scyllaCert" "SCYLLA_TLS_CERT" "scyllaKey" "SCYLLA_TLS_KEY" -}}
{{- $used := dict "serve" $clients "router" (merge dict $clients $cluster) "node" (merge dict $cluster $scylla) -}}
{{- $_ := set $used "telegram" (dict "jwt" "JWT_SECRET" "botToken" "BOT_TOKEN") -}}
{{- $found := dict "files" dict "variables" dict -}}
{{- range $key, $variable := get $used (last .) -}}
{{- if (get $values.secrets $key).name -}}
{{- $_ := set (ternary $found.files $found.variables (or (eq $key "jwks") (contains "_TLS_" $variable))) $key $variable -}}
{{- end -}}
{{- end -}}
{{- toYaml $found -}}
{{- end }}

{{/* Takes a dict of settings, and leaves out the empty ones. */}}
{{- define "outcry.settings" -}}
{{- range $name, $value := . }}
{{- if $value }}
- name: OUTCRY_{{ $name }}
  {{- /* Helm reads numbers as floats, which print as 1e+06; and Kubernetes would expand $(NAME). */}}
  value: {{ ternary (int64 $value) $value (kindIs "float64" $value) | toString | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "outcry.environment" -}}
{{- $values := (first .).Values -}}
{{- $component := last . -}}
{{- include "outcry.settings" (dict "METRICS_LISTEN" (printf "%s:9100" $values.listenHost) "LOG_LEVEL" $values.logLevel) }}

{{- if has $component (list "serve" "router") }}
{{- with $values.clients }}
{{- /* Telegram's web client frames the page. */}}
{{- $origins := ternary .allowOrigins (append .allowOrigins "https://web.telegram.org") (empty $values.secrets.botToken.name) }}
{{- include "outcry.settings" (dict
  "LISTEN" (printf "%s:3000" $values.listenHost) "ALLOW_ORIGIN" (join "," $origins) "TOP_UP_URL" .topUpUrl
  "JWKS" .jwksUrl "JWT_ISSUER" .jwtIssuer "JWT_AUDIENCE" .jwtAudience "JWT_AUDIENCE_CLAIM" .jwtAudienceClaim
  "BIDDER_RATE" .bidderRate "BIDDER_SOCKETS" .bidderSockets "MAX_CONNECTIONS" .maxConnections
  "IDLE_TIMEOUT" .idleTimeout "REQUEST_TIMEOUT" .requestTimeout) }}
{{- end }}
{{- end }}

{{- if eq $component "serve" }}
{{- /* Below the volume's root, which is not ours to close to others, and may hold lost+found. */}}
{{- include "outcry.settings" (dict "DATA_DIR" "/data/store" "SHARDS" $values.shards) }}
{{- else if eq $component "telegram" }}
{{- with $values.telegram }}
{{- include "outcry.settings" (dict
  "LISTEN" (printf "%s:3000" $values.listenHost) "STATE_DIR" "/data/state"
  "URL" (printf "http://%s:%d" (include "outcry.name" (first $)) (int $values.service.port))
  "PUBLIC_URL" (required "telegram.publicUrl is required: the page's https address" .publicUrl)
  "SUPPORT_CONTACT" .supportContact "TERMS_URL" .termsUrl "BOT_API_URL" .botApiUrl) }}
{{- end }}
{{- else }}
{{- include "outcry.settings" (dict "KEYSPACE" $values.keyspace
  "REDIS" (join "," $values.redis.nodes | required "redis.nodes is required")) }}
{{- end }}

{{- if eq $component "node" }}
{{- with $values.scylla }}
{{- include "outcry.settings" (dict
  "LINK_LISTEN" (printf "%s:4000" $values.listenHost) "SHARDS" $values.shards "NO_STANDBYS" (not $values.node.standbys)
  "SCYLLA" (join "," .nodes | required "scylla.nodes is required")
  "SCYLLA_USER" .user "SCYLLA_DATACENTER" .datacenter "REPLICATION_FACTOR" .replicationFactor) }}
{{- end }}
{{- /* Not the pod's DNS name: a node takes shards as it starts, while caches still hold its former address. */}}
- name: POD_IP
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
- name: OUTCRY_LINK_ADVERTISE
  value: $(POD_IP):4000
{{- end }}

{{- if and (has $component (list "serve" "node")) $values.archive.url }}
{{- with $values.archive }}
{{- include "outcry.settings" (dict "ARCHIVE" .url "KEEP_JOURNAL" .keepJournal) }}
{{- range $name, $value := dict "REGION" .region "ENDPOINT" .endpoint "ALLOW_HTTP" (hasPrefix "http://" .endpoint) }}
{{- if $value }}
- {name: AWS_{{ $name }}, value: {{ quote $value }}}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $secret := dict "ACCESS_KEY_ID" $values.secrets.archiveKeyId "SECRET_ACCESS_KEY" $values.secrets.archiveKey }}
{{- if $secret.name }}
- name: AWS_{{ $name }}
  valueFrom:
    secretKeyRef: {{ toJson $secret }}
{{- end }}
{{- end }}
{{- end }}

{{- $secrets := include "outcry.secrets" . | fromYaml }}
{{- range $key, $variable := $secrets.files }}
{{- include "outcry.settings" (dict $variable (printf "/etc/outcry/%s" $key)) }}
{{- end }}
{{- range $key, $variable := $secrets.variables }}
- name: OUTCRY_{{ $variable }}
  valueFrom:
    secretKeyRef: {{ get $values.secrets $key | toJson }}
{{- end }}
{{- with (get $values $component).extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
