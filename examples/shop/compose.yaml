name: shop

x-shop: &shop
  image: ${IMAGE:-registry.lab:5000/shop:1}
  environment:
    DATABASE_URL: postgres://shop:${DB_PASSWORD:-only-for-the-lab}@db/shop
    CACHE_URL: redis://cache

services:
  db:
    image: registry.lab:5000/postgres:15
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${DB_PASSWORD:-only-for-the-lab}
      POSTGRES_DB: shop
    volumes: [data:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username shop
      interval: 10s
      start_period: 2m
      start_interval: 500ms

  cache:
    image: registry.lab:5000/redis:7
    healthcheck:
      test: redis-cli ping
      interval: 10s
      start_period: 1m
      start_interval: 500ms

  migrate:
    <<: *shop
    command: [python3, migrate.py]
    depends_on:
      db: {condition: service_healthy}

  api:
    <<: *shop
    deploy: {replicas: 2}
    depends_on:
      migrate: {condition: service_completed_successfully}
      cache: {condition: service_healthy}
    # Traefik sends requests only to healthy containers. The pre-stop command fails the check, so that
    # an old container gets no new request during --drain.
    healthcheck:
      test: test ! -e /tmp/drain && wget -qO- http://127.0.0.1:8000/healthz
      interval: 1s
      retries: 2
      start_period: 1m
      start_interval: 500ms
    pre_stop:
      - command: touch /tmp/drain
    labels:
      traefik.enable: "true"
      traefik.http.routers.api.rule: PathPrefix(`/`)
      traefik.http.services.api.loadbalancer.server.port: "8000"

  proxy:
    image: registry.lab:5000/traefik:3
    command:
      - --entrypoints.web.address=:80
      - --global.checknewversion=false
      - --providers.docker.exposedbydefault=false
      - --providers.docker.constraints=Label(`com.docker.compose.project`, `${COMPOSE_PROJECT_NAME}`)
      - --providers.providersthrottleduration=100ms
    ports: ["${PORT:-8000}:80"]
    volumes: ["${DOCKER_SOCKET:-/var/tmp/lab/docker.sock}:/var/run/docker.sock:ro"]

volumes:
  data:
