# The whole cluster on one host. Every secret must be set; see docs/cluster.md.
name: misstep

x-settings: &settings
  MISSTEP_KAFKA_SERVERS: kafka:9092
  MISSTEP_KAFKA_REPLICAS: "1"
  MISSTEP_SEARCH_URL: http://elasticsearch:9200
  MISSTEP_SEARCH_USERNAME: elastic
  MISSTEP_SEARCH_PASSWORD: ${SEARCH_PASSWORD:?}
  MISSTEP_SEARCH_REPLICAS: "0"
  MISSTEP_NEO4J_URL: bolt://neo4j:7687
  MISSTEP_NEO4J_PASSWORD: ${NEO4J_PASSWORD:?}
  MISSTEP_S3_URL: s3://misstep
  MISSTEP_S3_ENDPOINT: http://minio:9000
  MISSTEP_S3_ACCESS_KEY: misstep
  MISSTEP_S3_SECRET_KEY: ${S3_PASSWORD:?}
  MISSTEP_REDACTION_KEY: ${REDACTION_KEY:?}

x-servers-ready: &servers-ready
  kafka: {condition: service_healthy}
  elasticsearch: {condition: service_healthy}
  neo4j: {condition: service_healthy}
  minio: {condition: service_healthy}

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 120s

x-misstep: &misstep
  build: {context: .., dockerfile: deploy/Dockerfile, target: misstep}
  depends_on: *servers-ready
  restart: unless-stopped
  stop_grace_period: 30s

services:
  api:
    <<: *misstep
    environment:
      <<: *settings
      MISSTEP_API_KEYS: admin:${ADMIN_KEY:?},ingest:${INGEST_KEY:?}
      MISSTEP_SCHEDULER: "false"
    ports: ["127.0.0.1:4318:4318"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4318/healthz').raise_for_status()"]

  worker:
    <<: *misstep
    command: [worker, --metrics-port, "9464"]
    environment: *settings
    deploy: {replicas: 2}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:9464').raise_for_status()"]

  airflow:
    build: {context: .., dockerfile: deploy/Dockerfile, target: airflow}
    # Standalone makes a random password for its admin, and prints it in the log.
    command: [standalone]
    depends_on: *servers-ready
    restart: unless-stopped
    environment:
      <<: *settings
      AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      SCARF_ANALYTICS: "false"
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:8080/api/v2/monitor/health"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *patience
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]

  elasticsearch:
    image: elasticsearch:9.2.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      ingest.geoip.downloader.enabled: "false"
      ELASTIC_PASSWORD: ${SEARCH_PASSWORD:?}
      ES_JAVA_OPTS: -Xms2g -Xmx2g
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, 'curl -fsS -u "elastic:$$ELASTIC_PASSWORD" "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"']

  neo4j:
    image: neo4j:2026.10.2
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: 0.0.0.0/0,::/0
    volumes: ["neo4j:/data"]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -qO-, "http://127.0.0.1:7474"]

  minio:
    build: {context: .., dockerfile: deploy/Dockerfile, target: minio}
    restart: unless-stopped
    environment:
      MINIO_ROOT_USER: misstep
      MINIO_ROOT_PASSWORD: ${S3_PASSWORD:?}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      MINIO_CALLHOME_ENABLE: "off"
    volumes: ["minio:/data"]
    healthcheck:
      <<: *patience
      test: [CMD, curl, -fsS, "http://127.0.0.1:9000/minio/health/ready"]

volumes:
  kafka:
  elasticsearch:
  neo4j:
  minio:
