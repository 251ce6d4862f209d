services:
  proxy:
    image: registry.lab:5000/traefik:3
    command:
      - --entrypoints.web.address=:80
      - --providers.docker.exposedbydefault=false
      - --providers.providersthrottleduration=100ms
    ports: ["${PORT:-8000}:80"]
    volumes: ["${DOCKER_SOCKET:-/var/tmp/lab/docker.sock}:/var/run/docker.sock:ro"]

  migrate:
    image: ${IMAGE:-registry.lab:5000/app:v1}
    command: [echo, the schema is up to date]
    x-ashore: {run: before}

  web:
    image: ${IMAGE:-registry.lab:5000/app:v1}
    deploy: {replicas: 2}
    # Traefik sends requests only to healthy containers. The pre-stop command fails the check, so that
    # an old container gets no new request during --drain.
    healthcheck:
      test: test ! -e /tmp/drain && wget -qO- http://127.0.0.1:8080/
      interval: 500ms
      retries: 2
    pre_stop:
      - command: touch /tmp/drain
    labels:
      traefik.enable: "true"
      traefik.http.routers.web.rule: PathPrefix(`/`)
      traefik.http.services.web.loadbalancer.server.port: "8080"
