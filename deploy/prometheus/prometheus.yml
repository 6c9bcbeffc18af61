# A whole configuration for Prometheus on the aggregator's host. To extend your own, copy its parts.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: commwatch-aggregator
    # Once the aggregator has a certificate and an access file:
    # scheme: https
    # tls_config: {ca_file: /etc/commwatch/ca.pem}
    # authorization: {credentials_file: /etc/prometheus/commwatch-token}
    static_configs:
      - targets: ["127.0.0.1:7461"]
        # Where the links in alerts lead, if not to http:// and the target.
        # labels: {commwatch_url: "https://monitor:7461"}

  # Optional. The aggregator tells of every agent that has ever reached it.
  - job_name: commwatch-agent
    static_configs:
      - targets: ["127.0.0.1:7462"]
