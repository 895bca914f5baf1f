# For `promtool test rules`: each alert is silent on what is routine, then fires.
rule_files: [limits.yaml, alerts.yaml]
evaluation_interval: 15s
tests:
  - name: Refusals, a failover's burst and 0.05% are silent; 0.2% fires
    interval: 15s
    input_series:
      - {series: 'outcry_bids_total{job="outcry", outcome="accepted"}', values: 0+10000x60}
      - {series: 'outcry_bids_total{job="outcry", outcome="bid_too_low"}', values: 0+10000x60}
      - {series: 'outcry_bids_total{job="outcry", outcome="outcome_unknown"}', values: 0x4 5000x55}
      - {series: 'outcry_bids_total{job="outcry", outcome="unavailable"}', values: 0+10x39 430+40x20}
    alert_rule_test:
      - {alertname: OutcryBidErrors, eval_time: 2m, exp_alerts: []}
      - {alertname: OutcryBidErrors, eval_time: 3m, exp_alerts: []}
      - {alertname: OutcryBidErrors, eval_time: 9m, exp_alerts: []}
      - alertname: OutcryBidErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "Over 0.1% of bids fail through no fault of the bidder."}

  - name: Failed probes and clients' mistakes are silent
    interval: 15s
    input_series:
      - {series: 'outcry_http_requests_total{job="outcry", route="/readyz", status="503"}', values: 0+100x40}
      - {series: 'outcry_http_requests_total{job="outcry", route="/totals", status="403"}', values: 0+1000x40}
      - {series: 'outcry_http_requests_total{job="outcry", route="/totals", status="504"}', values: 0x20 2+2x19}
    alert_rule_test:
      - {alertname: OutcryHttpErrors, eval_time: 5m, exp_alerts: []}
      - alertname: OutcryHttpErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "Over 0.1% of HTTP requests get a 5xx."}

  - name: One slow commit in 1,000 is silent; one in 20 fires
    interval: 15s
    input_series:
      - {series: 'outcry_commit_duration_seconds_bucket{job="outcry", instance="node-1", le="0.25"}', values: 0+999x20 20930+950x19}
      - {series: 'outcry_commit_duration_seconds_bucket{job="outcry", instance="node-1", le="0.5"}', values: 0+1000x40}
      - {series: 'outcry_commit_duration_seconds_bucket{job="outcry", instance="node-1", le="+Inf"}', values: 0+1000x40}
    alert_rule_test:
      - {alertname: OutcrySlowCommits, eval_time: 5m, exp_alerts: []}
      - alertname: OutcrySlowCommits
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "Over 1% of commits on node-1 take more than 250 ms."}

  - name: A deadline during a failover is silent
    interval: 15s
    input_series:
      - {series: 'outcry_round_overdue_seconds{job="outcry", instance="node-1"}', values: 0 5 5 0 0 15+15x4}
    alert_rule_test:
      - {alertname: OutcryRoundOverdue, eval_time: 30s, exp_alerts: []}
      - alertname: OutcryRoundOverdue
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "A round is past its deadline, and cannot close while a shard is down."}

  - name: Drift is silent; a step fires, even one that was over between two scrapes
    interval: 15s
    input_series:
      - {series: 'outcry_clock_disagreement_seconds{job="outcry", instance="node-1"}', values: 0.1x20}
      - {series: 'outcry_clock_steps_total{job="outcry", instance="node-1"}', values: 0x8 2x11}
    alert_rule_test:
      - {alertname: OutcryClockStepped, eval_time: 2m, exp_alerts: []}
      - alertname: OutcryClockStepped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "The wall clock of node-1 has stepped."}

  - name: A move is silent; a dead node whose shard nobody takes fires
    interval: 15s
    input_series:
      - {series: 'outcry_shards{job="outcry", instance="node-1"}', values: 2x20}
      - {series: 'outcry_shard_owned{job="outcry", instance="node-1", shard="0"}', values: 1x20}
      - {series: 'outcry_shard_owned{job="outcry", instance="node-1", shard="1"}', values: 1 1 0x18}
      - {series: 'outcry_shard_owned{job="outcry", instance="node-2", shard="1"}', values: _ _ _ 1x8 stale}
    alert_rule_test:
      - {alertname: OutcryShardUnowned, eval_time: 30s, exp_alerts: []}
      - {alertname: OutcryShardUnowned, eval_time: 2m, exp_alerts: []}
      - alertname: OutcryShardUnowned
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "No node serves 1 of the shards."}

  - name: Nodes that never take a shard
    interval: 15s
    input_series:
      - {series: 'outcry_shards{job="outcry", instance="node-1"}', values: 8x8}
    alert_rule_test:
      - {alertname: OutcryShardUnowned, eval_time: 15s, exp_alerts: []}
      - alertname: OutcryShardUnowned
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "No node serves 8 of the shards."}

  - name: Being fenced is routine
    interval: 15s
    input_series:
      - {series: 'outcry_shard_halts_total{job="outcry", instance="node-1", reason="fenced"}', values: 0+1x12}
      - {series: 'outcry_shard_halts_total{job="outcry", instance="node-1", reason="peer_ahead"}', values: 0x8 1x3}
    alert_rule_test:
      - {alertname: OutcryShardDamaged, eval_time: 2m, exp_alerts: []}
      - alertname: OutcryShardDamaged
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, reason: peer_ahead, severity: critical}
            exp_annotations: {summary: "A shard on node-1 cannot use what is stored (peer_ahead)."}

  - name: Loading standbys is silent, and doing without them is not
    interval: 1m
    input_series:
      - {series: 'outcry_shards_without_standby{job="outcry", instance="node-1"}', values: 3 3 1 0 2x12}
    alert_rule_test:
      - {alertname: OutcryStandbyMissing, eval_time: 11m, exp_alerts: []}
      - alertname: OutcryStandbyMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "2 of the shards on node-1 have no standby."}

  - name: One failed look-up of payments is silent
    interval: 1m
    input_series:
      - {series: 'outcry_payment_lookups_failed_total{job="outcry", instance="node-1"}', values: 0 1x6 2+1x6}
    alert_rule_test:
      - {alertname: OutcryPaymentsRefused, eval_time: 4m, exp_alerts: []}
      - alertname: OutcryPaymentsRefused
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "node-1 cannot look up old payments, and refuses those that may repeat one."}

  - name: A failover is silent
    interval: 15s
    input_series:
      - {series: 'outcry_router_unattached_shards{job="outcry", instance="router-1"}', values: 0 4 0 0 3x8}
    alert_rule_test:
      - {alertname: OutcryRouterCutOff, eval_time: 15s, exp_alerts: []}
      - alertname: OutcryRouterCutOff
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: outcry, instance: router-1, severity: critical}
            exp_annotations: {summary: "router-1 cannot reach 3 of the shards."}

  - name: A long run of refunds is silent until it stalls, and so is owing none
    interval: 15s
    input_series:
      - {series: 'outcry_refunds_outstanding{job="outcry", instance="node-1", shard="0"}', values: 0 9000-100x23 6600x20}
      - {series: 'outcry_refunds_outstanding{job="outcry", instance="node-1", shard="1"}', values: 0x45}
    alert_rule_test:
      - {alertname: OutcryRefundsStuck, eval_time: 3m, exp_alerts: []}
      - {alertname: OutcryRefundsStuck, eval_time: 6m, exp_alerts: []}
      - alertname: OutcryRefundsStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: outcry, shard: "0", severity: critical}
            exp_annotations: {summary: "The refunds that shard 0 owes are not going down."}

  - name: A busy outbox and an empty one are silent
    interval: 15s
    input_series:
      - {series: 'outcry_shard_outbox_messages{job="outcry", instance="node-1", shard="0"}', values: 5+1x16 30x16}
      - {series: 'outcry_shard_outbox_messages{job="outcry", instance="node-1", shard="1"}', values: 0x33}
    alert_rule_test:
      - {alertname: OutcryOutboxStuck, eval_time: 4m, exp_alerts: []}
      - alertname: OutcryOutboxStuck
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, shard: "0", severity: critical}
            exp_annotations: {summary: "What shard 0 sent to another shard is not arriving."}

  - name: Giving way to a rush is silent
    interval: 15s
    input_series:
      - {series: 'outcry_history_lag_seconds{job="outcry", instance="node-1", shard="0"}', values: 0+15x12 0+15x32}
    alert_rule_test:
      - {alertname: OutcryHistoryLag, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryHistoryLag
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: outcry, shard: "0", severity: warning}
            exp_annotations: {summary: "Ledgers of shard 0 are over 5 minutes behind."}

  - name: Awards that catch up after a takeover are silent
    interval: 15s
    input_series:
      - {series: 'outcry_awards_lag_seconds{job="outcry", instance="node-1", shard="0"}', values: 60x4 0x7 0+15x20}
    alert_rule_test:
      - {alertname: OutcryAwardsLag, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryAwardsLag
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: outcry, shard: "0", severity: warning}
            exp_annotations: {summary: "Winners and awards of shard 0 are over 30 s behind."}

  - name: An archive that waits for a burst is silent
    interval: 15s
    input_series:
      - {series: 'outcry_archive_lag_seconds{job="outcry", instance="node-1"}', values: 45x12 0+15x24}
    alert_rule_test:
      - {alertname: OutcryArchiveLag, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryArchiveLag
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: outcry, severity: warning}
            exp_annotations: {summary: "The archive is over 2 minutes behind, so losing the store would lose that much."}

  - name: One error is silent
    interval: 15s
    input_series:
      - {series: 'outcry_store_errors_total{job="outcry", instance="node-1", operation="append"}', values: 0 1x15 2+1x16}
    alert_rule_test:
      - {alertname: OutcryStoreErrors, eval_time: 1m, exp_alerts: []}
      - {alertname: OutcryStoreErrors, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryStoreErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "Calls from node-1 to the store keep failing."}

  - name: Redis's own failover is silent
    interval: 15s
    input_series:
      - {series: 'outcry_redis_errors_total{job="outcry", instance="router-1", operation="owners"}', values: 0 20x15 80+60x16}
    alert_rule_test:
      - {alertname: OutcryRedisErrors, eval_time: 1m, exp_alerts: []}
      - {alertname: OutcryRedisErrors, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryRedisErrors
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outcry, instance: router-1, severity: warning}
            exp_annotations: {summary: "Calls from router-1 to Redis keep failing."}

  - name: One burst is silent
    interval: 15s
    input_series:
      - {series: 'outcry_connections_refused_total{job="outcry", instance="router-1"}', values: 0 500x15 600+100x16}
    alert_rule_test:
      - {alertname: OutcryConnectionsRefused, eval_time: 1m, exp_alerts: []}
      - {alertname: OutcryConnectionsRefused, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryConnectionsRefused
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outcry, instance: router-1, severity: warning}
            exp_annotations: {summary: "router-1 is at its limit on connections."}

  - name: Only lasting evictions fire
    interval: 15s
    input_series:
      - {series: 'outcry_connections_evicted_total{job="outcry", instance="router-1", limit="memory"}', values: 0+10x40}
    alert_rule_test:
      - {alertname: OutcryConnectionsEvicted, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryConnectionsEvicted
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: outcry, instance: router-1, limit: memory, severity: warning}
            exp_annotations: {summary: "router-1 keeps dropping connections at its limit on memory."}

  - name: A disk fills
    interval: 15s
    input_series:
      - {series: 'outcry_shortage{job="outcry", instance="serve", resource="memory"}', values: 0x8}
      - {series: 'outcry_shortage{job="outcry", instance="serve", resource="disk"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: OutcryShortage, eval_time: 1m, exp_alerts: []}
      - alertname: OutcryShortage
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: outcry, instance: serve, resource: disk, severity: critical}
            exp_annotations: {summary: "serve is short of disk, and refuses new wallets and auctions."}

  - name: Each kind of process has its own limit
    interval: 15s
    input_series:
      - {series: 'process_resident_memory_bytes{job="outcry", instance="node-1", component="node"}', values: 2.5e9x20}
      - {series: 'process_resident_memory_bytes{job="outcry", instance="router-1", component="router"}', values: 1e9x12 2e9x7}
    alert_rule_test:
      - {alertname: OutcryMemoryHigh, eval_time: 3m, exp_alerts: []}
      - alertname: OutcryMemoryHigh
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: outcry, instance: router-1, component: router, severity: warning}
            exp_annotations: {summary: "router-1 uses over 70% of its memory."}

  - name: A restart is silent, and so is another job
    interval: 15s
    input_series:
      - {series: 'up{job="outcry", instance="node-1"}', values: 1 0 0 1x8 0x12}
      - {series: 'up{job="other"}', values: 0x24}
    alert_rule_test:
      - {alertname: OutcryProcessDown, eval_time: 30s, exp_alerts: []}
      - {alertname: OutcryProcessDown, eval_time: 2m30s, exp_alerts: []}
      - alertname: OutcryProcessDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: outcry, instance: node-1, severity: warning}
            exp_annotations: {summary: "node-1 cannot be scraped."}

  - name: The last node goes
    interval: 15s
    input_series:
      - {series: 'outcry_shards{job="outcry", instance="node-1"}', values: 8x8 stale}
      - {series: 'outcry_connections{job="outcry", instance="router-1"}', values: 0x16}
    alert_rule_test:
      - {alertname: OutcryDown, eval_time: 2m, exp_alerts: []}
      - alertname: OutcryDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "No node, or no router, is reporting."}

  - name: The last router goes
    interval: 15s
    input_series:
      - {series: 'outcry_shards{job="outcry", instance="node-1"}', values: 8x16}
      - {series: 'outcry_connections{job="outcry", instance="router-1"}', values: 5x8 stale}
    alert_rule_test:
      - {alertname: OutcryDown, eval_time: 2m30s, exp_alerts: []}
      - alertname: OutcryDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: outcry, severity: critical}
            exp_annotations: {summary: "No node, or no router, is reporting."}
