kafka:
  bootstrap_servers: kafka:9092
  topic: cells
metrics:
  host: 0.0.0.0  # inside the container; Compose publishes the port on 127.0.0.1 alone
alerts:
  report_url: http://localhost:9464/report
  alertmanager:
    - url: http://alertmanager:9093
