# shellcheck shell=bash
# A way to the dev cluster's Docker engine over SSH. Sourced by scripts/dev-cluster.

run_sshd() { # run_sshd PORT FOLDER: on the node, in a mount namespace of its own
  cd "$2" || return
  ssh-keygen -qN '' -t ed25519 -f host_key
  ssh-keygen -qN '' -t ed25519 -f user_key
  printf '%s\n' "IdentityFile $PWD/user_key" "IdentitiesOnly yes" "BatchMode yes" "UserKnownHostsFile $PWD/known_hosts" >ssh_config
  echo "[$NODE_IP]:$1 $(<host_key.pub)" >known_hosts
  printf '%s\n' "ListenAddress $NODE_IP:$1" "HostKey $PWD/host_key" "AuthorizedKeysFile $PWD/user_key.pub" "StrictModes no" \
    "AllowUsers deploy" "AuthenticationMethods publickey" "PidFile none" "SetEnv PATH=$DOCKER_CLI DOCKER_HOST=unix://$STATE/docker.sock" >sshd_config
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
}
