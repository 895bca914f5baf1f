# One pod and the Telegram bridge, behind an Ingress. The Secret holds jwt-secret and bot-token.
mode: serve
image:
  repository: registry.example.com/outcry
secrets:
  jwt: {name: outcry}
  botToken: {name: outcry}
telegram:
  publicUrl: https://drops.example.com/
  supportContact: "@example_support"
  termsUrl: https://example.com/terms
ingress:
  enabled: true
  host: drops.example.com
  tlsSecret: drops-tls
