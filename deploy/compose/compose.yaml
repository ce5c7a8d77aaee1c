# The whole system on simulated cells: docker compose -f deploy/compose/compose.yaml up --build
name: cluster-monitor

x-monitor: &monitor
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./monitor.yaml:/etc/cluster-monitor/monitor.yaml:ro
    - state:/state
    - tables:/data

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:  # also makes the topic, so that it exists before anything reads it
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic cells --partitions 3
      interval: 15s
      timeout: 30s
      retries: 10

  fit:  # the markers keep a second `up` from fitting or publishing again
    <<: *monitor
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /data/fitted && exit
        cluster-monitor demo --tables /data
        cluster-monitor fit /data/reference.parquet --state /state --config /etc/cluster-monitor/monitor.yaml
        touch /data/fitted

  feed:
    <<: *monitor
    entrypoint: [sh, -ec]
    command:
      - |
        test -e /data/published && exit
        cluster-monitor publish /data/feed.parquet --rate 100 --config /etc/cluster-monitor/monitor.yaml
        touch /data/published
    depends_on:
      monitor: {condition: service_healthy}

  monitor:
    <<: *monitor
    restart: unless-stopped
    stop_grace_period: 1m
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 1m
    depends_on:
      fit: {condition: service_completed_successfully}
      kafka: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:  # anyone on this machine may look, and there is no account
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/scientist.json
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  state:
  tables:
  kafka:
  prometheus:
  alertmanager:
