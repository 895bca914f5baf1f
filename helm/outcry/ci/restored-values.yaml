# `serve` on a claim that already holds a store, with its token secret and the operator's public keys in Secrets.
mode: serve
image:
  repository: registry.example.com/outcry
secrets:
  jwt: {name: token-secret}
  jwks: {name: login-keys}
serve:
  volume: {existingClaim: outcry-restored}
service: {type: LoadBalancer}
networkPolicy: {enabled: false}
monitoring:
  serviceMonitor: {enabled: true}
  rules: {enabled: true}
