# A whole cluster on one machine, to try: docs/operations.md says how. One ScyllaDB holds the only copy of the data.
name: outcry

x-outcry: &outcry
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 30s
  depends_on:
    scylla: {condition: service_healthy}
    redis-cluster: {condition: service_completed_successfully}

x-cluster: &cluster
  OUTCRY_REDIS: redis-1:6379,redis-2:6379,redis-3:6379
  OUTCRY_CLUSTER_SECRET: ${OUTCRY_CLUSTER_SECRET:?set it to 32 random bytes or more}

x-node: &node
  <<: *cluster
  OUTCRY_SCYLLA: scylla:9042
  OUTCRY_REPLICATION_FACTOR: "1"
  OUTCRY_SHARDS: "4"
  OUTCRY_LINK_LISTEN: 0.0.0.0:4000

x-redis: &redis
  image: redis:8
  command: [redis-server, --cluster-enabled, "yes", --cluster-node-timeout, "3000", --save, ""]
  restart: unless-stopped
  healthcheck: {test: [CMD, redis-cli, ping], interval: 2s, retries: 30}

services:
  router:
    <<: *outcry
    command: [router]
    environment:
      <<: *cluster
      OUTCRY_JWT_SECRET: ${OUTCRY_JWT_SECRET:?set it to 32 random bytes or more}
      OUTCRY_ALLOW_ORIGIN:
    ports: [127.0.0.1:3000:3000]
    mem_limit: 2g
  # Runs only with its profile: docs/telegram.md says how. A variable without a value comes from .env.
  telegram:
    <<: *outcry
    profiles: [telegram]
    command: [telegram, --url, "http://router:3000", --state-dir, /data/state]
    environment:
      OUTCRY_JWT_SECRET:
      OUTCRY_BOT_TOKEN:
      OUTCRY_PUBLIC_URL:
      OUTCRY_SUPPORT_CONTACT:
      OUTCRY_TERMS_URL:
    volumes: [telegram:/data]
    ports: [127.0.0.1:3002:3000]
    mem_limit: 512m
  node-1:
    <<: *outcry
    command: [node, --link-advertise, node-1:4000]
    environment: *node
    mem_limit: 4g
  node-2:
    <<: *outcry
    command: [node, --link-advertise, node-2:4000]
    environment: *node
    mem_limit: 4g

  scylla:
    image: scylladb/scylla:2026.4
    command: [--smp, "2", --memory, 2G, --overprovisioned, "1"]
    restart: unless-stopped
    volumes: [scylla:/var/lib/scylla]
    healthcheck:
      test: [CMD, cqlsh, scylla, -e, SELECT key FROM system.local]
      interval: 5s
      timeout: 10s
      retries: 60

  # The members of a Redis cluster remember each other by IP address, so theirs are fixed.
  redis-1: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.11}}}
  redis-2: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.12}}}
  redis-3: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.13}}}
  redis-4: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.14}}}
  redis-5: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.15}}}
  redis-6: {<<: *redis, networks: {default: {ipv4_address: 172.29.47.16}}}
  redis-cluster:
    image: redis:8
    entrypoint: [bash, -c]
    command:
      - >-
        redis-cli -h redis-1 cluster info | grep -q cluster_slots_assigned:16384 ||
        redis-cli --cluster create 172.29.47.{11..16}:6379 --cluster-replicas 1 --cluster-yes
    depends_on:
      redis-1: &healthy {condition: service_healthy}
      redis-2: *healthy
      redis-3: *healthy
      redis-4: *healthy
      redis-5: *healthy
      redis-6: *healthy

  prometheus:
    image: prom/prometheus:v3.16.0
    command: [--config.file=/etc/outcry/prometheus.yaml, --storage.tsdb.path=/prometheus]
    restart: unless-stopped
    volumes: [./dashboards:/etc/outcry:ro, prometheus:/prometheus]
    ports: [127.0.0.1:9090:9090]
  grafana:
    image: grafana/grafana:13.3.1
    restart: unless-stopped
    environment:
      # Anybody on this machine may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/outcry/dashboards/drop.json
    volumes:
      - ./dashboards:/etc/outcry/dashboards:ro
      - ./dashboards/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/outcry.yaml:ro
      - ./dashboards/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/outcry.yaml:ro
    ports: [127.0.0.1:3001:3000]

networks:
  default:
    ipam:
      config: [{subnet: 172.29.47.0/24, ip_range: 172.29.47.128/25}]

volumes:
  scylla:
  prometheus:
  telegram:
