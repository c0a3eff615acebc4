# Lends all of this machine's cores to a service elsewhere, which runs with docker-compose.tls.yml.
# docker compose -f docker-compose.worker.yml up --build
# It needs REDIS_HOST and REDIS_PASSWORD in .env, and the service's tls/ca.crt.

services:
  worker:
    build:
      context: .
      args:
        CPU: ${LEANFIT_CPU:-x86-64-v3}
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local
    command: [worker, --pulse-file, /tmp/pulse]
    environment:
      LEANFIT_BROKER_URL: rediss://:${REDIS_PASSWORD:?set it in .env}@${REDIS_HOST:?set it in .env}:6380/0?ssl_ca_certs=/tls/ca.crt
      LEANFIT_ESTIMATORS: ${LEANFIT_ESTIMATORS:-}
    volumes: ["./tls/ca.crt:/tls/ca.crt:ro"]
    healthcheck:
      test: [CMD-SHELL, "find /tmp/pulse -mmin -0.25 | grep -q ."]
      interval: 5s
      timeout: 5s
      retries: 6
      start_period: 30s
