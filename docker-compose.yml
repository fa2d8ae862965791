# One container, on SQLite:   docker compose up
# A server, PostgreSQL and two workers:   POSTGRES_PASSWORD=... docker compose --profile scale up api worker
# With no HERDCAST_API_KEY, the first start makes an admin key and prints it once: see `docker compose logs`.

x-herdcast: &herdcast
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-scaled: &scaled
  <<: *herdcast
  profiles: [scale]
  volumes: [shared:/data]
  environment:
    HERDCAST_API_KEY: ${HERDCAST_API_KEY:-}
    HERDCAST_DATABASE_URL: postgresql://herdcast@postgres/herdcast
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  depends_on:
    postgres: { condition: service_healthy }

services:
  herdcast:
    <<: *herdcast
    ports: ["127.0.0.1:8000:8000"]
    volumes: [data:/data]
    environment:
      HERDCAST_API_KEY: ${HERDCAST_API_KEY:-}

  api:
    <<: *scaled
    command: [serve, --no-worker]
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *scaled
    command: [worker]
    healthcheck: { disable: true }
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    profiles: [scale]
    restart: unless-stopped
    volumes: [postgres:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: herdcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, herdcast]
      interval: 5s
      retries: 12

volumes:
  data:
  shared:
  postgres:
