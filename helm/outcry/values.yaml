# docs/operations.md is the guide, and ci/ has samples.

# cluster: routers and nodes, on your ScyllaDB and Redis. serve: one pod on a volume.
mode: cluster

image:
  # Required. Build the repository's Dockerfile, and push it where your cluster can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Keys of Secrets that you have made. One without a name is not used. The chart makes no Secret.
secrets:
  # Signs HS256 tokens; 32 bytes or more. A cluster needs this, `jwks` or `clients.jwksUrl`; with none, `serve` makes its own.
  jwt: {name: "", key: jwt-secret}
  # A JWKS document with the public keys of your own tokens. Changes are picked up without a restart.
  jwks: {name: "", key: jwks.json}
  # From BotFather. It turns the Telegram bridge on, which also needs `jwt`.
  botToken: {name: "", key: bot-token}
  # Required for a cluster; 32 bytes or more.
  cluster: {name: "", key: cluster-secret}
  redisPassword: {name: "", key: redis-password}
  scyllaPassword: {name: "", key: scylla-password}
  # The keys of `archive.url`'s bucket. Without them, pods use their role, or what `extraEnv` gives.
  archiveKeyId: {name: "", key: access-key-id}
  archiveKey: {name: "", key: secret-access-key}
  # PEM authorities. Each turns TLS on.
  redisCa: {name: "", key: ca.crt}
  scyllaCa: {name: "", key: ca.crt}
  # Client certificates, and their keys unless the certificate's file holds that too. Renewals need no restart.
  redisCert: {name: "", key: tls.crt}
  redisKey: {name: "", key: tls.key}
  scyllaCert: {name: "", key: tls.crt}
  scyllaKey: {name: "", key: tls.key}

# Fixed when the store is made. 0 keeps the store's; a new one gets 8 in a cluster, and one for each CPU in `serve`.
shards: 0
logLevel: info
# "[::]" where pods have IPv6 addresses.
listenHost: 0.0.0.0

# What is empty or 0 here keeps the default in docs/settings.md.
clients:
  jwksUrl: ""
  jwtIssuer: ""
  jwtAudience: ""
  jwtAudienceClaim: ""
  allowOrigins: []
  topUpUrl: ""
  bidderRate: 0
  bidderSockets: 0
  maxConnections: 0
  idleTimeout: ""
  requestTimeout: ""

# A continuous backup; see docs/backups.md. A restored or moved store needs a new one.
archive:
  # s3://bucket/prefix
  url: ""
  region: ""
  # For a server that is not Amazon's.
  endpoint: ""
  # Such as 7d: batches leave the store this long after they are archived. Never, if empty.
  keepJournal: ""

# Names the cluster in ScyllaDB and in Redis. Two releases with one keyspace are one cluster.
keyspace: outcry
redis:
  # Required for a cluster: host:port, redis://[user@]host:port or rediss://…
  nodes: []
scylla:
  # Required for a cluster: host or host:port.
  nodes: []
  user: ""
  datacenter: ""
  replicationFactor: 3

# Each kind of pod takes whole CPUs and its memory as both request and limit, and also these keys: podAnnotations,
# podLabels, nodeSelector, tolerations, affinity, priorityClassName, and extraEnv (a container's `env`).
router:
  cpus: 2
  memory: 2Gi
  # With autoscaling, the least.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 10
    cpuPercent: 60
node:
  cpus: 2
  memory: 4Gi
  replicas: 3
  # Each node also holds other nodes' shards, ready to take over, while all of it fits in half of its memory.
  standbys: true
serve:
  cpus: 2
  memory: 4Gi
  volume:
    size: 50Gi
    # The cluster's default if empty. A commit waits for this disk's sync.
    storageClass: ""
    # A PersistentVolumeClaim of yours, in place of a new one.
    existingClaim: ""
# The bridge of docs/telegram.md, which runs if secrets.botToken is set.
telegram:
  # Required: the page's address, such as https://auctions.example.com/
  publicUrl: ""
  supportContact: ""
  termsUrl: ""
  # Telegram's own server if empty.
  botApiUrl: ""
  cpus: 1
  memory: 512Mi
  # For users' languages and unsent notices. It needs no backup.
  volume: {size: 1Gi, storageClass: "", existingClaim: ""}

# null for any of these leaves it to the platform, as OpenShift needs.
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Two ways in: a Gateway API route, or an Ingress. Tokens are bearer tokens, so end TLS there or in front. Have the proxy
# keep WebSockets open for an hour or more, take bodies of 4 MB, and leave query strings out of its access log.
httpRoute:
  enabled: false
  # The Gateway's listeners, such as [{name: public, namespace: gateways, sectionName: https}].
  parentRefs: []
  host: ""
  annotations: {}
  # For the Service's port. Some gateways pass WebSockets only with it; "" for one that does not know it.
  appProtocol: kubernetes.io/ws
ingress:
  enabled: false
  className: ""
  host: ""
  # A TLS Secret for the host.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may reach the API; anybody if empty.
  clientsFrom: []
  # Peers that may reach /metrics; every pod of the Kubernetes cluster if empty.
  metricsFrom: []
  # Egress rules for ScyllaDB, Redis, the archive, a JWKS URL and Telegram; DNS and the nodes are added. Egress is open if empty.
  egress: []

monitoring:
  # These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
  serviceMonitor:
    enabled: false
    interval: 5s
    labels: {}
  rules:
    enabled: false
    labels: {}
    # Where your people read docs/runbook.md; each alert then links to its section.
    runbookUrl: ""
  # A ConfigMap for Grafana's sidecar. One release's is enough for all.
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}
