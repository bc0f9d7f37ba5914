# The whole service on one machine. docs/reference/deployment.md says how to run it.
name: streamlearn

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, which the default driver does not

x-streamlearn: &streamlearn
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  # They have no names, so each replica gets its own.
  volumes: [/state, /scratch]
  depends_on:
    kafka:
      condition: service_healthy

x-healthcheck: &healthcheck
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 2m

services:
  kafka:
    <<: *service
    # Kafka 4.3 can leave a transaction hanging when a lone broker comes back from a crash.
    image: apache/kafka:${KAFKA_VERSION:-4.2.0}
    environment:
      CLUSTER_ID: c3RyZWFtbGVhcm4tbG9jYQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The defaults need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A topic that an early producer created would have one partition and refuse large mail.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    volumes:
      - kafka:/var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
    stop_grace_period: 30s

  streamlearn:
    <<: *streamlearn
    command: [run]
    environment:
      STREAMLEARN_BOOTSTRAP_SERVERS: kafka:19092
      STREAMLEARN_SHADOW: winnow perceptron hedge # the dashboard draws each against its bound
    healthcheck: &ready
      <<: *healthcheck
      test:
        - CMD
        - python
        - -c
        - |
          import http.client, sys
          worker = http.client.HTTPConnection("127.0.0.1", 9464)
          worker.request("GET", "/readyz")
          answer = worker.getresponse()
          print(answer.read().decode())
          sys.exit(answer.status != 200)
      start_period: 10m # a worker with a new state folder first restores it from Kafka
    stop_grace_period: 45s # one worker publishes a last snapshot

  # For a mail server on this machine. It shares the workers' model.
  server:
    <<: *streamlearn
    profiles: [server]
    command: [serve, --milter, "0.0.0.0:7830", --spamd, "0.0.0.0:7831", --http, "0.0.0.0:7832"]
    environment:
      STREAMLEARN_BOOTSTRAP_SERVERS: kafka:19092
    ports:
      - 127.0.0.1:7830:7830
      - 127.0.0.1:7831:7831
      - 127.0.0.1:7832:7832
    healthcheck: *ready
    stop_grace_period: 45s

  # One more worker, which also serves the operator's page.
  web:
    <<: *streamlearn
    profiles: [web]
    command: [run, --web, "0.0.0.0:7833"]
    environment:
      STREAMLEARN_BOOTSTRAP_SERVERS: kafka:19092
    ports:
      - 127.0.0.1:7833:7833
    healthcheck: *ready
    stop_grace_period: 45s

  # The filter learns from this generated mail: never run it beside real mail.
  traffic:
    <<: *streamlearn
    profiles: [traffic]
    command: [replay, --generate, "0", --rate, "${TRAFFIC_RATE:-50}"]
    environment:
      STREAMLEARN_BOOTSTRAP_SERVERS: kafka:19092

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d # the default 15 days would leave half of a month's view empty
    read_only: true
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?choose one and put it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamlearn.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/api/health"]
    depends_on: [prometheus]

volumes:
  kafka:
  prometheus:
  grafana:
