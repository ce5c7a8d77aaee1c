kafka:
  bootstrap_servers: kafka:9092
  topic: cells
  replicas: false  # must be true before the StatefulSet has more than one pod
metrics:
  host: 0.0.0.0
alerts:
  alertmanager:
    - url: http://alertmanager:9093
  # slack:
  #   - url_env: SLACK_URL  # a key of the Secret named cluster-monitor
