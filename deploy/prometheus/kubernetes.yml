# For a Prometheus inside the cluster.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: safety-gateway
    honor_labels: true
    scheme: https
    tls_config:
      ca_file: gateway-ca.crt  # the issuer of each gateway-tls
    # Listed, not discovered: a gateway that vanished would take its target along, and GatewayDown would never fire.
    static_configs:
      - targets: ["gateway.burnsim.svc:8480"]
        labels: {plant: burnsim}
