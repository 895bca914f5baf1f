# The memory that a process of each kind may use, for OutcryMemoryHigh. Set your own; the chart uses its pods' limits.
groups:
  - name: outcry-limits
    rules:
      - record: outcry:memory_limit_bytes
        expr: vector(2 * 2^30)
        labels: {job: outcry, component: router}
      - record: outcry:memory_limit_bytes
        expr: vector(4 * 2^30)
        labels: {job: outcry, component: node}
      - record: outcry:memory_limit_bytes
        expr: vector(4 * 2^30)
        labels: {job: outcry, component: serve}
