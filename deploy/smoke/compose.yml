# Added to docker-compose.yml by the smoke test: a scripted model.
services:
  model:
    image: ${CALLBOARD_IMAGE}
    entrypoint: [tini, --, python3, /smoke/model.py]
    volumes: ["./deploy/smoke:/smoke:ro"]
    ports: ["127.0.0.1::8000"]
