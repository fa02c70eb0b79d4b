# For gateways on Prometheus's own machine. kubernetes.yml is the same for a fleet.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: safety-gateway  # the rules and the dashboard rely on this name
    # A target's `plant` names it in `up`, when the gateway cannot. In other series the gateway's own label wins.
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:8480"]
        labels: {plant: burnsim}
