# The least that a cluster needs.
image:
  repository: registry.example.com/outcry
secrets:
  jwt: {name: outcry}
  cluster: {name: outcry}
redis:
  nodes: [redis.stores.svc:6379]
scylla:
  nodes: [scylla-client.stores.svc:9042]
