# A cluster behind a Gateway, with the operator's own tokens, mutual TLS to both stores, an archive, a closed network and monitoring.
image:
  repository: registry.example.com/outcry
  pullSecrets: [registry]
secrets:
  cluster: {name: outcry}
  redisPassword: {name: redis, key: password}
  redisCa: {name: stores-ca}
  redisCert: {name: redis-client}
  redisKey: {name: redis-client}
  scyllaPassword: {name: scylla, key: password}
  scyllaCa: {name: stores-ca}
  scyllaCert: {name: scylla-client}
  scyllaKey: {name: scylla-client}
  archiveKeyId: {name: archive}
  archiveKey: {name: archive}
shards: 16
archive: {url: s3://example-backups/outcry, region: eu-west-1, keepJournal: 7d}
clients:
  jwksUrl: https://login.example.com/.well-known/jwks.json
  jwtIssuer: https://login.example.com/
  jwtAudience: outcry
  allowOrigins: [https://shop.example.com]
redis:
  nodes: [redis-0.redis.stores.svc:6379, redis-1.redis.stores.svc:6379, redis-2.redis.stores.svc:6379]
scylla:
  nodes: [scylla-client.stores.svc:9142]
  user: outcry
  datacenter: dc1
router:
  replicas: 4
  autoscaling: {maxReplicas: 20}
node:
  replicas: 4
  cpus: 4
  memory: 8Gi
  nodeSelector: {pool: auctions}
  tolerations: [{key: pool, value: auctions, effect: NoSchedule}]
httpRoute:
  enabled: true
  parentRefs: [{name: public, namespace: gateways, sectionName: https}]
  host: auctions.example.com
networkPolicy:
  clientsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: gateways}}
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stores}}}]
    - ports: [{port: 443, protocol: TCP}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, labels: {release: prometheus}, runbookUrl: https://wiki.example.com/outcry/runbook}
  dashboards: {enabled: true}
