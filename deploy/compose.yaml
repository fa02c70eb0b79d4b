# A simulated turbine with its gateway, Prometheus and Grafana, for one machine. See docs/deploy.md.
name: safety-gateway

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-product: &product
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}

services:
  # The simulator has no security and listens on loopback alone, so all share one network namespace.
  # An idle container holds it, which lets any of the others restart without cutting off the rest.
  network:
    <<: *product
    entrypoint: [tini, --, sleep, infinity]
    ports: ["127.0.0.1:8480:8480", "127.0.0.1:9090:9090", "127.0.0.1:3000:3000"]

  simulator:
    <<: *product
    network_mode: service:network
    command: [simulate, burnsim, --period, "0.2"]

  gateway:
    <<: *product
    network_mode: service:network
    depends_on: [simulator]  # so that it stops first, while there is still a plant to take home
    entrypoint: [tini, --, sh, -ec]
    # Plain HTTP, because the port is published on the host's loopback alone.
    command:
      - |
        gateway init burnsim --period 0.2 > /tmp/plant.toml
        exec gateway serve /tmp/plant.toml --data data --mode active --listen 0.0.0.0:8480 --allow-insecure
    volumes: ["gateway:/var/lib/safety-gateway"]
    stop_grace_period: 450s  # the longest way home at this period
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8480/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 2m

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    network_mode: service:network
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    network_mode: service:network
    environment:
      # Anyone on this machine may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gateway.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  gateway:
  prometheus:
  grafana:
