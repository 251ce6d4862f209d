# shellcheck shell=bash
# A way over SSH to the dev cluster's Docker engine, or to a second one. Sourced by scripts/dev-cluster.

# It has its own images and containers, and sees nothing of FOLDER. It leaves the firewall to the first engine.
start_engine_apart() { # start_engine_apart PORT FOLDER
  local root=$STATE/apart-$1
  export DOCKER_HOST=unix://$root/docker.sock
  mkdir "$root"
  ip link add "apart$1" type bridge
  ip address add "10.217.$(($1 % 64)).1/24" dev "apart$1"
  # shellcheck disable=SC2016 # the inner shell expands them
  PATH=$DOCKER/usr/bin:$DOCKER/usr/sbin:$PATH unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$2" \
    dockerd -H "$DOCKER_HOST" --config-file "$STATE/docker.json" --data-root "$root/data" --exec-root "/run/apart-$1" \
    --pidfile "$root/pid" --insecure-registry "$REGISTRY" --bridge "apart$1" --iptables=false --ip6tables=false \
    --default-address-pool "base=10.218.$(($1 % 64 * 4)).0/22,size=24" >>"$STATE/log/docker-apart.log" 2>&1 </dev/null &
  ENGINE_APART=$!
  await "a second Docker engine" "$DOCKER_CLI/docker" version
}

stop_engine_apart() { # stop_engine_apart PORT
  "$DOCKER_CLI/docker" ps --quiet | xargs -r "$DOCKER_CLI/docker" rm --force >/dev/null
  "$DOCKER_CLI/docker" network prune --force >/dev/null
  kill "$ENGINE_APART" && wait "$ENGINE_APART"
  ip link delete "apart$1"
  rm -rf "$STATE/apart-$1"
}

run_sshd() { # run_sshd PORT FOLDER [apart]: on the node, in a mount namespace of its own
  DOCKER_HOST=unix://$STATE/docker.sock
  [[ ${3:-} != apart ]] || start_engine_apart "$1" "$2"
  cd "$2" || return
  ssh-keygen -qN '' -t ed25519 -f host_key
  ssh-keygen -qN '' -t ed25519 -f user_key
  printf '%s\n' "IdentityFile $PWD/user_key" "IdentitiesOnly yes" "BatchMode yes" "UserKnownHostsFile $PWD/known_hosts" >ssh_config
  echo "[$NODE_IP]:$1 $(<host_key.pub)" >known_hosts
  printf '%s\n' "ListenAddress $NODE_IP:$1" "HostKey $PWD/host_key" "AuthorizedKeysFile $PWD/user_key.pub" "StrictModes no" \
    "AllowUsers deploy" "AuthenticationMethods publickey" "PidFile none" "SetEnv PATH=$DOCKER_CLI DOCKER_HOST=$DOCKER_HOST" >sshd_config
  : >sshd.log
  chown "$OWNER" user_key sshd.log
  # The machine's own users stay as they are.
  printf '%s\n' "deploy:*:0:0::$PWD:/bin/sh" "sshd:*:65533:65534::/run/sshd:/bin/false" >passwd
  mount --bind passwd /etc/passwd
  mkdir -p /run/sshd
  "$SSHD/usr/sbin/sshd" -D -f "$PWD/sshd_config" -E "$PWD/sshd.log" </dev/null >/dev/null &
  await sshd grep -q listening sshd.log
  echo "ssh://deploy@$NODE_IP:$1"
  read -r || true
  kill $!
  [[ ${3:-} != apart ]] || stop_engine_apart "$1"
}
