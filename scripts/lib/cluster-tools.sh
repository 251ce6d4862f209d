# shellcheck shell=bash
# Fetches the programs that the dev cluster and the tests run. Sourced by scripts/dev-cluster.

from_conda() { # from_conda FOLDER PACKAGE...
  need_micromamba
  micromamba create -q -y -r "$CACHE/mamba" -p "$1" -c conda-forge "${@:2}"
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p | grep . ||
    die "apt knows no Debian mirror; this needs Debian"
}

unpack_packages() { # unpack_packages FOLDER PACKAGE...: installing these would start their services on the host
  local apt=(apt-get -qq -o APT::Sandbox::User=root) lists
  "${apt[@]}" update
  mkdir -p "$1.part"
  # Another suite gets lists of its own, so that the machine's packages stay as they are.
  if [[ -n ${SUITE:-} ]]; then
    lists=$1.part/lists
    mkdir -p "$lists/partial"
    echo "deb $(debian_mirror) $SUITE main" >"$lists.list"
    apt+=(-o "Dir::Etc::SourceList=$lists.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$lists")
    apt+=(-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
    "${apt[@]}" update
  fi
  (cd "$1.part" && "${apt[@]}" download "${@:2}" && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done)
  rm -rf "$1.part/lists" "$1.part/lists.list"
  mv "$1.part" "$1"
}

fetch_programs() {
  install_packages iptables iproute2 procps apache2-utils openssl curl jq time python3 libseccomp2
  if [[ ! -x $TOOLS/bin/kubelet ]]; then
    say "fetching Kubernetes $KUBE_VERSION, etcd and Helm into $TOOLS"
    from_conda "$TOOLS" kubernetes-{server,node,client}="$KUBE_VERSION" etcd kubernetes-helm helmfile kustomize
  fi
  if [[ ! -x $COREDNS ]]; then
    say "fetching CoreDNS"
    from_conda "${COREDNS%/bin/*}" coredns
  fi
  [[ ! -d $DEBIAN ]] || return 0
  say "fetching containerd and a registry"
  unpack_packages "$DEBIAN" containerd runc docker-registry containernetworking-plugins busybox-static
}

fetch_docker() {
  if [[ ! -d $DOCKER ]]; then
    say "fetching Docker and buildx"
    SUITE=$DOCKER_SUITE unpack_packages "$DOCKER" docker.io docker-buildx containerd
  fi
  # Debian's client takes more than twice the processor to start, and the tests start it ten thousand times.
  [[ -x $DOCKER_CLI/docker ]] || from_conda "${DOCKER_CLI%/bin}" docker-cli=28
  if [[ ! -x $COMPOSE/bin/docker-compose ]]; then
    say "fetching Compose $COMPOSE_VERSION"
    from_conda "$COMPOSE" "docker-compose=$COMPOSE_VERSION"
  fi
}

fetch_test_programs() {
  if [[ ! -x $OLDER/bin/helm ]]; then
    say "fetching sops, Traefik, linters, Helm 3 and an older kubectl"
    from_conda "$EXTRAS" go-sops age traefik actionlint ruff mypy
    # This kubectl is too old for every supported server, so that the tests can tell which one was chosen.
    from_conda "$OLDER" kubernetes-helm=3 kubernetes-client=1.25
  fi
  if [[ ! -x $BOOK/bin/lychee ]]; then
    say "fetching mdBook and a link checker"
    from_conda "$BOOK" mdbook=0.5 lychee=0.23
  fi
  if [[ ! -x $MCP/bin/python ]]; then
    say "fetching the MCP client for Python"
    from_conda "$MCP" mcp
  fi
  install_packages openssh-client libwrap0
  [[ -d $SSHD ]] || unpack_packages "$SSHD" openssh-server
  [[ -d $PROMETHEUS ]] || unpack_packages "$PROMETHEUS" prometheus
  fetch_docker
  build_layers
}
