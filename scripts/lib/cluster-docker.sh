# shellcheck shell=bash
# The dev cluster's Docker engine. Sourced by scripts/dev-cluster.

has_no_engine() { ! on_node pgrep -x dockerd; }

stop_engine() {
  docker ps --quiet | xargs -r docker kill >/dev/null
  on_node pkill -x dockerd
  await "the Docker engine's shutdown" has_no_engine
}

start_engine() {
  local uses_containerd=true
  [[ $DOCKER_STORE == containerd ]] || uses_containerd=false
  say "starting Docker with the $DOCKER_STORE image store"
  echo "{\"features\": {\"containerd-snapshotter\": $uses_containerd}}" >"$STATE/docker.json"
  # It starts a containerd of its own, which is newer than the node's.
  PATH=$DOCKER/usr/bin:$DOCKER/usr/sbin:$PATH on_node setsid -f dockerd -H "$DOCKER_HOST" --config-file "$STATE/docker.json" \
    --data-root "$STATE/docker-$DOCKER_STORE" --insecure-registry "$REGISTRY" --group "${OWNER#*:}" \
    --default-address-pool base=10.216.0.0/16,size=24 --ip-forward-no-drop --ip6tables=false \
    >>"$STATE/log/docker.log" 2>&1 </dev/null
  await "the Docker engine" docker version
  echo "$DOCKER_STORE" >"$STATE/docker-store"
}

# An engine that runs with another image store is stopped first. Each store has its own containers and images.
start_docker() {
  local plugins=$STATE/docker-config/cli-plugins
  export DOCKER_HOST=unix://$STATE/docker.sock PATH=$DOCKER_CLI:$PATH
  ln -sf "$COMPOSE/bin/docker-compose" "$(find "$DOCKER" -name docker-buildx -type f -executable)" "$plugins/"
  if docker version >/dev/null 2>&1; then
    [[ $(<"$STATE/docker-store") != "$DOCKER_STORE" ]] || return 0
    stop_engine
  fi
  start_engine
}
