apiVersion: 1
providers:
  - name: safety-gateway
    type: file
    options:
      path: /etc/grafana/dashboards
