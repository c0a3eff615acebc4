# docker compose up --build --scale worker=4
# It needs POSTGRES_PASSWORD, REDIS_PASSWORD and LEANFIT_TOKEN in .env: see docs/operations.md.

x-leanfit: &leanfit
  build:
    context: .
    args:
      CPU: ${LEANFIT_CPU:-x86-64-v3}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

x-database: &database
  LEANFIT_DATABASE_URL: postgresql://leanfit:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/leanfit

x-broker: &broker
  LEANFIT_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  LEANFIT_ESTIMATORS: ${LEANFIT_ESTIMATORS:-}

x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 30s

x-pulse: &pulse
  <<: *checks
  test: [CMD-SHELL, "find /tmp/pulse -mmin -0.25 | grep -q ."]

x-after-migration: &after-migration
  migrate:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: leanfit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [store]
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, leanfit]

  # It holds nothing that is not also in the database, so it saves nothing.
  redis:
    image: redis:7.2
    restart: unless-stopped
    logging: *logging
    user: redis
    # The password goes in on standard input, as anyone on the machine may read a command line.
    entrypoint:
      - sh
      - -c
      - |
        exec redis-server - --port 6379 --save "" "$$@" <<END
        requirepass "$$REDISCLI_AUTH"
        END
      - redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    networks: [queue]
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  migrate:
    <<: *leanfit
    restart: "no"
    command: [migrate]
    environment: *database
    networks: [store]
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *leanfit
    command: [serve, --no-coordinator, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: [*database, *broker]
      LEANFIT_PUBLIC_URL: ${LEANFIT_PUBLIC_URL:-}
      LEANFIT_TOKEN: ${LEANFIT_TOKEN:?set it in .env}
    ports: ["${LEANFIT_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["home:/opt/leanfit/home"]
    networks: [store, queue]
    depends_on: *after-migration
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]

  coordinator:
    <<: *leanfit
    command: [coordinator, --pulse-file, /tmp/pulse]
    environment:
      <<: [*database, *broker]
    networks: [store, queue]
    depends_on: *after-migration
    healthcheck: *pulse

  # One process each, so that --scale sets how many cores are used.
  worker:
    <<: *leanfit
    command: [worker, --concurrency, "1", --pulse-file, /tmp/pulse]
    environment: *broker
    networks: [queue]
    depends_on:
      redis:
        condition: service_healthy
    healthcheck: *pulse

networks:
  store:
    internal: true
  queue:

volumes:
  database:
  home:
