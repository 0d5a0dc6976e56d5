# FACSweb on PostgreSQL and Redis. Put POSTGRES_PASSWORD (letters and digits) in a file named .env, then:
#   docker compose up --build --scale worker=2
# docs/deployment.md has the rest.

x-facsweb: &facsweb
  build: .
  restart: unless-stopped
  volumes: [data:/data]
  environment:
    DATABASE_URL: postgres://facsweb:${POSTGRES_PASSWORD:?put it in .env}@database/facsweb
    REDIS_URL: redis://redis/0
    FACSWEB_URL: ${FACSWEB_URL:-http://localhost:8000}
  depends_on:
    database: { condition: service_healthy }
    redis: { condition: service_started }

services:
  web:
    <<: *facsweb
    command: [start, --host, 0.0.0.0, --no-workers]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 5m # the workers first download the tracker's networks

  worker:
    <<: *facsweb
    command: [worker]

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: [database:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: facsweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, facsweb]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # the database is the record of all jobs

volumes:
  data:
  database:
