# Scrapes the five services of one `headrace serve` through its gateway. With replicas, scrape each
# replica instead: see docs/operating/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: headrace
    authorization:
      credentials_file: headrace-token
    static_configs:
      - targets: [gateway, catalog, query-runner, stream-window, ingest-writer]
    relabel_configs:
      - {source_labels: [__address__], target_label: instance}
      - {source_labels: [__address__], target_label: __metrics_path__, replacement: /metrics/$1}
      - {target_label: __address__, replacement: "127.0.0.1:8080"} # the gateway
