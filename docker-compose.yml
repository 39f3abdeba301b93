# docker compose up --build --scale engineer=4
# The console and the API are at http://127.0.0.1:7700 and Jaeger at http://127.0.0.1:16686. docs/operating.md has the rest.

x-environment: &environment
  NATS_USER: callboard
  NATS_PASSWORD_FILE: /run/bus/password
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  # From your shell or from .env. With no key, the workers download and run a small model.
  CALLBOARD_MODEL: ${CALLBOARD_MODEL:-}
  OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
  ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  GEMINI_API_KEY: ${GEMINI_API_KEY:-}
  DEEPSEEK_API_KEY: ${DEEPSEEK_API_KEY:-}
  OPENROUTER_API_KEY: ${OPENROUTER_API_KEY:-}

x-callboard: &callboard
  image: ${CALLBOARD_IMAGE:-callboard:local}
  environment: *environment
  volumes: ["bus:/run/bus:ro", "cache:/data"]
  healthcheck:
    test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/7701 && printf "GET /readyz HTTP/1.0\r\n\r\n" >&3 && grep -q " 200 " <&3']
    interval: 5s
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nats:
    image: ${NATS_IMAGE:-nats:2.14.5-alpine}
    # The password is made at the first start, and only these containers can read it.
    entrypoint:
      - sh
      - -ec
      - |
        [ -s /run/bus/password ] || echo "p$$(head -c 24 /dev/urandom | od -An -tx1 | tr -d ' \n')" >/run/bus/password
        NATS_PASSWORD=$$(cat /run/bus/password) exec nats-server -c /etc/nats/callboard.conf
    volumes: ["bus:/run/bus", "nats:/data", "./deploy/compose-nats.conf:/etc/nats/callboard.conf:ro"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      retries: 30
    restart: unless-stopped

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.20.0}
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    restart: unless-stopped

  serve:
    <<: *callboard
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        RUST_IMAGE: ${RUST_IMAGE:-rust:1.95-slim-bookworm}
        BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
    depends_on:
      nats: {condition: service_healthy}
    command: serve --nats nats --wait-for-nats --monitor 0.0.0.0:7701 --listen 0.0.0.0:7700 --jaeger http://127.0.0.1:${JAEGER_PORT:-16686}
    environment:
      <<: *environment
      # Without one: docker compose exec serve cat token
      CALLBOARD_TOKEN: ${CALLBOARD_TOKEN:-}
    volumes: ["bus:/run/bus:ro", "serve:/data"]
    ports: ["127.0.0.1:${CALLBOARD_PORT:-7700}:7700"]

  worker:
    <<: *callboard
    command: worker --nats nats --wait-for-nats --monitor 0.0.0.0:7701 --except Engineer
    depends_on:
      serve: {condition: service_started}

  engineer:
    <<: *callboard
    command: worker --nats nats --wait-for-nats --monitor 0.0.0.0:7701 --role Engineer --concurrency ${ENGINEER_CONCURRENCY:-4}
    depends_on:
      serve: {condition: service_started}

volumes:
  bus:
  cache:
  nats:
  serve:
