# HAProxy on http://127.0.0.1:8000, two replicas, and Valkey. See docs/deployment.md.
name: followspot

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  ulimits:
    nofile: 65536
  logging:
    driver: local

services:
  proxy:
    <<: *confined
    image: haproxy:3.2-alpine
    # FOLLOWSPOT_ALLOW_ANONYMOUS below is safe only while this stays on 127.0.0.1.
    ports: ["127.0.0.1:${FOLLOWSPOT_PORT:-8000}:8000"]
    volumes: ["./docker/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    networks: [edge, replicas]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/readyz"]
      interval: 5s
    depends_on:
      replica: { condition: service_healthy }

  replica:
    <<: *confined
    build: .
    # Each has a worker for every core, so either can carry on alone at full speed.
    deploy:
      replicas: 2
    # A replica keeps to three quarters of this.
    mem_limit: ${FOLLOWSPOT_REPLICA_MEMORY:-4g}
    environment:
      FOLLOWSPOT_STORE: redis://valkey:6379
      FOLLOWSPOT_WORKERS: ${FOLLOWSPOT_WORKERS:-}
      FOLLOWSPOT_API_KEYS: ${FOLLOWSPOT_API_KEYS:-}
      FOLLOWSPOT_WATCH_KEYS: ${FOLLOWSPOT_WATCH_KEYS:-}
      FOLLOWSPOT_ALLOW_ANONYMOUS: "true"
      FOLLOWSPOT_ALLOWED_HOSTS: ${FOLLOWSPOT_ALLOWED_HOSTS:-}
      FOLLOWSPOT_ALLOWED_ORIGINS: ${FOLLOWSPOT_ALLOWED_ORIGINS:-}
      FOLLOWSPOT_TRUSTED_PROXIES: "*"
      FOLLOWSPOT_WEIGHTS: ${FOLLOWSPOT_WEIGHTS:+/weights}
    volumes:
      # Compose has no optional mounts. Without weights, this one holds a folder that is not read.
      - type: bind
        source: ${FOLLOWSPOT_WEIGHTS:-./docker}
        target: /weights
        read_only: true
      # For the videos that pages send, which in /tmp would take memory.
      - type: volume
        target: /var/tmp
    tmpfs: ["/tmp:mode=1777"]
    networks: [replicas, store]
    stop_grace_period: 30s
    depends_on:
      valkey: { condition: service_healthy }

  # FOLLOWSPOT_CAMERA=rtsp://... docker compose --profile camera up. Its log has the page's link.
  camera:
    <<: *confined
    profiles: [camera]
    build: .
    command:
      - stream
      - --url=http://proxy:8000
      - --page-url=http://127.0.0.1:${FOLLOWSPOT_PORT:-8000}
      - --reconnect-timeout-s=inf
      - --format=jsonl
      - --out=/dev/null
    environment:
      # Not among the arguments, where every user of the machine could read its password.
      FOLLOWSPOT_CAMERA: ${FOLLOWSPOT_CAMERA:-}
      FOLLOWSPOT_API_KEY: ${FOLLOWSPOT_API_KEY:-}
    tmpfs: ["/tmp:mode=1777"]
    networks: [edge]
    healthcheck:
      disable: true
    depends_on:
      proxy: { condition: service_healthy }

  valkey:
    <<: *confined
    image: valkey/valkey:9.1-alpine
    command: [valkey-server, /etc/valkey.conf]
    user: valkey
    volumes: ["./docker/valkey.conf:/etc/valkey.conf:ro", "sessions:/data"]
    networks: [store]
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 60s

networks:
  edge:
  replicas: { internal: true }
  store: { internal: true }

volumes:
  sessions:
