# Headrace's five services with PostgreSQL and Redis, beside a sample Kafka and a sample fleet.
# docs/operating/deploying.md tells how to start it, and links to scaling and upgrading.
name: headrace

x-settings: &settings
  HEADRACE_SERVICE_KEY: ${HEADRACE_SERVICE_KEY:?Copy .env.example to .env and fill it in}
  HEADRACE_REDIS_URL: redis://redis:6379
  HEADRACE_CATALOG_URL: http://catalog:8080
  HEADRACE_QUERY_RUNNER_URL: http://query-runner:8080
  HEADRACE_STREAM_WINDOW_URL: http://stream-window:8080
  HEADRACE_INGEST_WRITER_URL: http://ingest-writer:8080
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  OTEL_EXPORTER_OTLP_HEADERS: ${OTEL_EXPORTER_OTLP_HEADERS:-}
  OTEL_RESOURCE_ATTRIBUTES: ${OTEL_RESOURCE_ATTRIBUTES:-}
  OTEL_TRACES_SAMPLER: ${OTEL_TRACES_SAMPLER:-parentbased_always_on}
  OTEL_TRACES_SAMPLER_ARG: ${OTEL_TRACES_SAMPLER_ARG:-}

x-settings-with-state: &settings-with-state
  <<: *settings
  HEADRACE_DATABASE_URL: postgresql://headrace:${POSTGRES_PASSWORD:?Fill in .env}@postgres:5432/headrace

x-patience: &patience
  interval: 5s
  timeout: 10s
  retries: 5
  start_period: 60s

x-headrace: &headrace
  # No `image`: five builds at once cannot write one tag. Each gets its own, of the same layers.
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args: {EXTRAS: "${HEADRACE_EXTRAS:-}"}
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *settings-with-state
  depends_on:
    postgres: {condition: service_healthy}
  healthcheck:
    <<: *patience
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]

x-postgres: &postgres
  image: postgres:17
  restart: unless-stopped
  healthcheck:
    <<: *patience
    test: [CMD, pg_isready, --host, 127.0.0.1]

x-store: &store
  <<: *postgres
  environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
  volumes: ["./sample/store.sql:/docker-entrypoint-initdb.d/store.sql:ro"]

services:
  gateway:
    <<: *headrace
    command: [headrace, serve, gateway, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *settings
      HEADRACE_CORS_ORIGINS: ${HEADRACE_CORS_ORIGINS:-}
      HEADRACE_PUBLIC_URL: ${HEADRACE_PUBLIC_URL:-}
      HEADRACE_OIDC_ISSUER: ${HEADRACE_OIDC_ISSUER:-}
      HEADRACE_OIDC_CLIENT_ID: ${HEADRACE_OIDC_CLIENT_ID:-}
      HEADRACE_OIDC_CLIENT_SECRET: ${HEADRACE_OIDC_CLIENT_SECRET:-}
      HEADRACE_OIDC_GROUPS_CLAIM: ${HEADRACE_OIDC_GROUPS_CLAIM:-}
      HEADRACE_OIDC_ADMIN_GROUP: ${HEADRACE_OIDC_ADMIN_GROUP:-}
      HEADRACE_OIDC_SCOPES: ${HEADRACE_OIDC_SCOPES:-}
      HEADRACE_OIDC_SESSION_HOURS: ${HEADRACE_OIDC_SESSION_HOURS:-}
    ports: ["${HEADRACE_LISTEN:-127.0.0.1:8080}:8080"]
    depends_on:
      catalog: {condition: service_healthy}

  catalog:
    <<: *headrace
    command: [headrace, serve, catalog, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *settings-with-state
      HEADRACE_ADMIN_TOKEN: ${HEADRACE_ADMIN_TOKEN:?Fill in .env}
      HEADRACE_SECRET_KEY: ${HEADRACE_SECRET_KEY:?Fill in .env}
      HEADRACE_OLD_SECRET_KEYS: ${HEADRACE_OLD_SECRET_KEYS:-}
      HEADRACE_SESSIONS_CREATE_TOKENS: ${HEADRACE_SESSIONS_CREATE_TOKENS:-}

  query-runner:
    <<: *headrace
    command: [headrace, serve, query-runner, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *settings-with-state
      HEADRACE_PUBLIC_URL: ${HEADRACE_PUBLIC_URL:-}
    volumes: ["files:/data/files"]

  stream-window:
    <<: *headrace
    command: [headrace, serve, stream-window, --host, 0.0.0.0, --port, "8080"]

  ingest-writer:
    <<: *headrace
    command: [headrace, serve, ingest-writer, --host, 0.0.0.0, --port, "8080"]

  postgres:
    <<: *postgres
    environment: {POSTGRES_USER: headrace, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}"}
    volumes: ["state:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds only caches
    healthcheck:
      <<: *patience
      test: [CMD, redis-cli, ping]

  kafka:
    image: apache/kafka:4.1.0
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
    healthcheck:
      <<: *patience
      interval: 15s
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]

  store-oslo: *store
  store-bergen: *store
  store-tromso: *store

volumes:
  state:
  files:
