# Prometheus alerts. Each has a section of its name in docs/runbook.md, and a test in alerts.test.yaml.
# Every selector names the job in the same way, since the chart replaces that text with its release's job.
# Windows are short because drops are, but one failover or a rolling restart fires nothing.
groups:
  - name: outcry
    rules:
      - alert: OutcryBidErrors
        expr: |
          sum by (job) (rate(outcry_bids_total{job="outcry", outcome=~"internal|unavailable|outcome_unknown"}[1m]))
            / sum by (job) (rate(outcry_bids_total{job="outcry"}[1m])) > 0.001
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 0.1% of bids fail through no fault of the bidder.

      - alert: OutcryHttpErrors
        expr: |
          sum by (job) (rate(outcry_http_requests_total{job="outcry", route!="/readyz", status=~"5.."}[1m]))
            / sum by (job) (rate(outcry_http_requests_total{job="outcry", route!="/readyz"}[1m])) > 0.001
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Over 0.1% of HTTP requests get a 5xx.

      - alert: OutcrySlowCommits
        expr: |
          histogram_quantile(0.99,
            sum by (job, instance, le) (rate(outcry_commit_duration_seconds_bucket{job="outcry"}[1m]))) > 0.25
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of commits on {{ $labels.instance }} take more than 250 ms.

      - alert: OutcryRoundOverdue
        expr: max by (job) (outcry_round_overdue_seconds{job="outcry"}) > 10
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: A round is past its deadline, and cannot close while a shard is down.

      - alert: OutcryClockStepped
        expr: |
          abs(outcry_clock_disagreement_seconds{job="outcry"}) > 0.25
            or increase(outcry_clock_steps_total{job="outcry"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The wall clock of {{ $labels.instance }} has stepped.

      - alert: OutcryShardUnowned
        # The `or` counts for nodes that have never had a shard, and so export no outcry_shard_owned.
        expr: |
          max by (job) (outcry_shards{job="outcry"})
            - sum by (job) (max by (job, shard) (outcry_shard_owned{job="outcry"} or 0 * outcry_shards{job="outcry"})) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No node serves {{ $value }} of the shards.

      - alert: OutcryStandbyMissing
        expr: outcry_shards_without_standby{job="outcry"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the shards on {{ $labels.instance }} have no standby."

      - alert: OutcryShardDamaged
        expr: increase(outcry_shard_halts_total{job="outcry", reason=~"damage|peer_ahead"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A shard on {{ $labels.instance }} cannot use what is stored ({{ $labels.reason }}).

      - alert: OutcryRouterCutOff
        expr: outcry_router_unattached_shards{job="outcry"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of the shards."

      - alert: OutcryRefundsStuck
        # Summed over nodes, so that a shard which keeps moving is still followed.
        expr: |
          sum by (job, shard) (outcry_refunds_outstanding{job="outcry"})
            >= (sum by (job, shard) (outcry_refunds_outstanding{job="outcry"} offset 1m) > 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The refunds that shard {{ $labels.shard }} owes are not going down.

      - alert: OutcryOutboxStuck
        # A refund that has been sent but cannot arrive waits here.
        expr: |
          outcry_shard_outbox_messages{job="outcry"} > 0
            and changes(outcry_shard_outbox_messages{job="outcry"}[1m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: What shard {{ $labels.shard }} sent to another shard is not arriving.

      - alert: OutcryHistoryLag
        expr: max by (job, shard) (outcry_history_lag_seconds{job="outcry"}) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Ledgers of shard {{ $labels.shard }} are over 5 minutes behind.

      - alert: OutcryPaymentsRefused
        expr: increase(outcry_payment_lookups_failed_total{job="outcry"}[2m]) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot look up old payments, and refuses those that may repeat one."

      - alert: OutcryAwardsLag
        expr: max by (job, shard) (outcry_awards_lag_seconds{job="outcry"}) > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Winners and awards of shard {{ $labels.shard }} are over 30 s behind.

      - alert: OutcryArchiveLag
        expr: max by (job) (outcry_archive_lag_seconds{job="outcry"}) > 120
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The archive is over 2 minutes behind, so losing the store would lose that much.

      - alert: OutcryStoreErrors
        expr: sum by (job, instance) (rate(outcry_store_errors_total{job="outcry"}[1m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Calls from {{ $labels.instance }} to the store keep failing.

      - alert: OutcryRedisErrors
        expr: sum by (job, instance) (rate(outcry_redis_errors_total{job="outcry"}[1m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Calls from {{ $labels.instance }} to Redis keep failing.

      - alert: OutcryConnectionsRefused
        expr: rate(outcry_connections_refused_total{job="outcry"}[1m]) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its limit on connections."

      - alert: OutcryConnectionsEvicted
        expr: rate(outcry_connections_evicted_total{job="outcry"}[1m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps dropping connections at its limit on {{ $labels.limit }}."

      - alert: OutcryShortage
        expr: outcry_shortage{job="outcry"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is short of {{ $labels.resource }}, and refuses new wallets and auctions."

      - alert: OutcryMemoryHigh
        expr: |
          process_resident_memory_bytes{job="outcry"}
            / on (job, component) group_left outcry:memory_limit_bytes{job="outcry"} > 0.7
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 70% of its memory."

      - alert: OutcryProcessDown
        expr: up{job="outcry"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: OutcryDown
        expr: absent(outcry_shards{job="outcry"}) or absent(outcry_connections{job="outcry"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node, or no router, is reporting.
