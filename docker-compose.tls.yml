# Publishes Redis, over TLS only, to workers on other machines. docs/operations.md makes the files in tls/.
# docker compose -f docker-compose.yml -f docker-compose.tls.yml up

services:
  redis:
    command:
      [--tls-port, "6380", --tls-auth-clients, "no", --tls-cert-file, /tls/redis.crt, --tls-key-file, /tls/redis.key]
    ports: ["6380:6380"]
    volumes: ["./tls/redis.crt:/tls/redis.crt:ro", "./tls/redis.key:/tls/redis.key:ro"]
