# Copy compose.env.example to .env beside this file, fill it in, and run: docker compose up --detach
name: pastview

services:
  database:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: pastview
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?Set it in .env}
    # Building a vector index needs more shared memory than a container has by default.
    shm_size: 1gb
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, pastview]
      interval: 5s

  pastview:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        UID: ${MEMORIES_UID:-1000}
    restart: unless-stopped
    init: true
    stop_grace_period: 60s
    depends_on:
      database:
        condition: service_healthy
    env_file: .env
    environment:
      PASTVIEW_DATABASE_URL: postgresql://pastview:${DATABASE_PASSWORD}@database/pastview
      PASTVIEW_SECRET_KEY: ${PASTVIEW_SECRET_KEY:?Set it in .env}
      PASTVIEW_PUBLIC_URL: https://${SITE:?Set it in .env}
      # For Prometheus, on this network
      PASTVIEW_ALLOWED_HOSTS: pastview
      PASTVIEW_TRUSTED_PROXIES: 172.29.117.2
    volumes:
      - home:/var/lib/pastview
      - ${MEMORIES:?Set it in .env}:/memories

  proxy:
    image: caddy:2
    restart: unless-stopped
    environment:
      SITE: ${SITE}
      UPSTREAMS: pastview:8000
    ports:
      - "80:80"
      - "443:443"
    networks:
      default:
        ipv4_address: 172.29.117.2
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

networks:
  default:
    ipam:
      config:
        # The proxy's address lies outside the range that is handed out, so nothing else can get it.
        - subnet: 172.29.117.0/24
          ip_range: 172.29.117.128/25
          gateway: 172.29.117.1

volumes:
  database:
  home:
  certificates:
