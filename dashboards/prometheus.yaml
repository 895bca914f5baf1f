# Scrapes the cluster of compose.yaml. For another, change the targets: one job is one cluster.
global:
  # A round can be over in a minute.
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yaml
  - limits.yaml

scrape_configs:
  - job_name: outcry
    static_configs:
      - targets: [router:9100]
        labels: {component: router}
      - targets: [node-1:9100, node-2:9100]
        labels: {component: node}
