# A facility: several replicas on a secured cluster. Each runs with this file and a state folder of its own.
# A key that ends in _env names the environment variable that holds a secret.

kafka:
  bootstrap_servers: [kafka-1.example.org:9093, kafka-2.example.org:9093]
  topic: cells
  group: cluster-monitor
  replicas: true
  dead_letter_topic: cells-rejected
  tls:
    ca_file: /etc/cluster-monitor/ca.pem
  sasl:
    mechanism: SCRAM-SHA-512
    username: cluster-monitor
    password_env: KAFKA_PASSWORD

columns:
  controls:
    treatments: [DMSO]

windows:
  silence_seconds: 120

metrics:
  host: 0.0.0.0
  port: 9464

alerts:
  webhooks:
    - name: lims
      url: https://lims.example.org/hooks/phenotypes
      secret_env: LIMS_SIGNING_KEY
      kinds: [new_cluster]
  alertmanager:
    - url: http://alertmanager.example.org:9093
