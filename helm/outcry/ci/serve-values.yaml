# One pod on a volume, behind an Ingress. It makes its own token secret.
mode: serve
image:
  repository: registry.example.com/outcry
shards: 2
clients:
  allowOrigins: [https://shop.example.com]
  bidderRate: 20
  maxConnections: 1000000
  idleTimeout: 2m
  requestTimeout: 15
ingress:
  enabled: true
  host: auctions.example.com
  tlsSecret: auctions-tls
