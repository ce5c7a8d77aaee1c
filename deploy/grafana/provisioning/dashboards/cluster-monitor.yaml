apiVersion: 1
providers:
  - name: cluster-monitor
    type: file
    options:
      path: /etc/grafana/dashboards
