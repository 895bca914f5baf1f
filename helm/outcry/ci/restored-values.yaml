# `serve` on a claim that already holds a store, with the operator's public keys in a Secret.
mode: serve
image:
  repository: registry.example.com/outcry
secrets:
  jwks: {name: login-keys}
serve:
  volume: {existingClaim: outcry-restored}
service: {type: LoadBalancer}
networkPolicy: {enabled: false}
monitoring:
  serviceMonitor: {enabled: true}
  rules: {enabled: true}
