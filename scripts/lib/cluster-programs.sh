# shellcheck shell=bash
# Images with real programs, each a layer of Debian's packages over BusyBox. Sourced by scripts/dev-cluster.

declare -A PACKAGES_OF=(
  [postgres]=postgresql-15
  [redis]=redis-server
  [nginx]=nginx
  [python]='python3,python3-flask,python3-psycopg2,python3-redis,gunicorn'
  [node]=nodejs
  [java]=openjdk-17-jre-headless
)

build_layer() { # build_layer NAME: the packages are only unpacked, which takes a tenth of the time of installing them
  local root=$LAYERS/$1.root
  rm -rf "$root"
  mmdebstrap --quiet --variant=extract --include="${PACKAGES_OF[$1]}" bookworm "$root" "deb $(debian_mirror) bookworm main"
  rm -rf "${root:?}"/{dev,proc,sys,run,tmp,var/cache,var/lib/apt} "$root"/usr/share/{doc,man,info,locale,i18n,perl*}
  # PostgreSQL depends on these for its JIT compiler and for Debian's own wrappers.
  rm -rf "$root"/usr/lib/*/{libLLVM*,libz3*,libperl*,perl*} "$root"/usr/lib/postgresql/*/lib/{llvmjit*,bitcode}
  [[ $1 != python ]] || chroot "$root" /usr/bin/python3 -m compileall -q /usr/lib/python3 /usr/lib/python3.11
  tar -C "$root" -cf "$LAYERS/$1.part" .
  sha256sum <"$LAYERS/$1.part" | cut -d' ' -f1 >"$LAYERS/$1.tar.sha256"
  mv "$LAYERS/$1.part" "$LAYERS/$1.tar"
  rm -rf "$root"
}

build_layers() {
  local name
  mkdir -p "$LAYERS"
  for name in "${!PACKAGES_OF[@]}"; do
    [[ ! -e $LAYERS/$name.tar ]] || continue
    install_packages mmdebstrap
    say "building the image of $name"
    build_layer "$name"
  done
}

push_real() { # push_real REPO:TAG LAYER CMD_JSON: with the files in the current folder's `files` on top
  has_image "$1" || SEARCH_PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin push_image "$1" files "$(dpkg --print-architecture)" "$3" "$LAYERS/$2.tar"
}

push_real_programs() {
  local tag
  has_image shop:2 && return
  cd "$STATE/images" || return
  rm -rf files && cp -a root files
  cp -r "${SELF%/*}/lib/image-files/." files/
  mkdir -p files/{run,data,var/log/nginx,var/lib/nginx}
  ln -s "/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)/bin/java" files/usr/local/bin/
  ln -s /usr/lib/postgresql/15/bin/{initdb,pg_isready,postgres,psql} files/usr/local/bin/
  push_real postgres:15 postgres '["start-postgres"], "Volumes": {"/var/lib/postgresql/data": {}}, "StopSignal": "SIGINT"'
  push_real redis:7 redis '["redis-server", "--protected-mode", "no"], "WorkingDir": "/data"'
  push_real nginx:1 nginx '["nginx", "-g", "daemon off;"], "StopSignal": "SIGQUIT"'
  push_real python:3 python '["python3"]'
  push_real node:18 node '["node"]'
  push_real java:17 java '["java", "-version"]'
  # What the shop's Dockerfile makes, without the need for a Docker engine.
  mkdir files/app && cp "${SELF%/*}"/../examples/shop/app/*.py files/app/
  for tag in 1 2; do push_real "shop:$tag" python '["gunicorn", "shop:app"], "WorkingDir": "/app"'; done
}

start_ingress_controller() {
  curl -fs -o /dev/null http://127.0.0.1:8082/ping && return
  kube apply -f - >/dev/null <<<'{"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass",
    "metadata": {"name": "traefik"}, "spec": {"controller": "traefik.io/ingress-controller"}}'
  KUBECONFIG=$STATE/kubeconfig setsid -f "$EXTRAS/bin/traefik" --entrypoints.web.address=:80 \
    --entrypoints.traefik.address=127.0.0.1:8082 --ping --global.checknewversion=false \
    --providers.kubernetesingress.ingressclass=traefik --providers.kubernetesingress.ingressendpoint.ip="$NODE_IP" \
    --providers.kubernetesingress.throttleduration=500ms --providers.providersthrottleduration=100ms \
    >"$STATE/log/traefik.log" 2>&1 </dev/null
  await Traefik curl -fs http://127.0.0.1:8082/ping
}

add_programs() { # on the node
  push_program traefik:3 "$EXTRAS/bin/traefik"
  push_program prometheus:2 "$PROMETHEUS/usr/bin/prometheus"
  push_real_programs
  start_ingress_controller
}
