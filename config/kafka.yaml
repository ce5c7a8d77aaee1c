# The least that reads from Kafka.
#   cluster-monitor run --state state --config config/kafka.yaml
#   cluster-monitor publish plate.parquet --config config/kafka.yaml

kafka:
  bootstrap_servers: 127.0.0.1:9092
  topic: cells
