# shellcheck shell=bash
# What runs inside the dev cluster's namespaces. Sourced by scripts/dev-cluster.

# Its log goes under the current folder, which is that of its node.
daemon() { "${@:2}" >"log/$1.log" 2>&1 </dev/null & }

mount_cgroups() { # show this cgroup namespace's own subtree as the root
  if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    umount -l /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    xargs -rn1 </sys/fs/cgroup/cgroup.procs >/sys/fs/cgroup/init/cgroup.procs || true
    sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r target type options; do
    umount "$target" && mount -t "$type" -o "$options" none "$target"
  done
}

enter_cgroup() { # enter_cgroup DIR LIST: makes it, notes it in the file LIST, and moves this shell there
  local file
  mkdir -p "$1" && echo "$1" >>"$2"
  if [[ $1 == /sys/fs/cgroup/cpuset/* ]]; then
    for file in cpus mems; do cat "${1%/*}/cpuset.$file" >"$1/cpuset.$file"; done
  fi
  echo "$BASHPID" >"$1/cgroup.procs"
}

remove_cgroups() { [[ ! -e $1 ]] || xargs -I{} find {} -depth -type d -delete <"$1" 2>/dev/null || true; }

enter_cgroups() { # a child of the caller's own cgroup in each hierarchy, so the caller's limits still hold
  local controller path dir
  while IFS=: read -r _ controller path; do
    dir=/sys/fs/cgroup/${controller#name=}
    [[ -n $controller || -e $dir/cgroup.controllers ]] || dir=/sys/fs/cgroup/unified
    [[ -d $dir$path ]] || continue
    enter_cgroup "$dir${path%/}/$CLUSTER" "$STATE/cgroups"
  done <<<"$(</proc/self/cgroup)" # a copy, since each move rewrites the file
}

# The kubelet retunes the kernel, which is the host's, and will not start if it cannot. So the settings
# are read-only here, and the ones that it checks are plain files that already hold what it wants.
shield_host_settings() {
  local dir setting
  for dir in /proc/sys/{kernel,vm}; do mount --bind -o ro "$dir" "$dir"; done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    [[ -e /proc/sys/${setting%=*} ]] || continue
    install -D <(echo "${setting#*=}") "/run/settings/${setting%=*}"
    mount --bind "/run/settings/${setting%=*}" "/proc/sys/${setting%=*}"
  done
}

NEW_NAMESPACES=(unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc)

launch() {
  echo $$ >"$STATE/pid"
  enter_cgroups
  exec "${NEW_NAMESPACES[@]}" "$SELF" boot
}

api_server() { # api_server NAME FLAG...
  daemon "$1" kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" \
    --service-cluster-ip-range "$SERVICE_CIDR" --tls-cert-file server.crt --tls-private-key-file server.key \
    --client-ca-file ca.crt --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged \
    --service-account-issuer https://lab --service-account-key-file sa.key --service-account-signing-key-file sa.key \
    --kubelet-client-certificate server.crt --kubelet-client-key server.key \
    --kubelet-preferred-address-types InternalIP "${@:2}"
}

run_spare() { # so that a test can kill an API server that no other test is using
  cd "$STATE" || return
  api_server "spare-$1" --secure-port "$1" --endpoint-reconciler-type none "${@:2}"
  read -r || true
  kill -9 $!
  wait 2>/dev/null
}

prepare_node() { # prepare_node NAME: makes new namespaces look like a machine of its own
  unset "${!KUBERNETES_@}" {HTTP,HTTPS,ALL}_PROXY {http,https,all}_proxy
  hostname "$1"
  mount_cgroups
  for dir in /run /var/lib /var/log; do mount -t tmpfs none $dir; done
  shield_host_settings
  mount --bind hosts /etc/hosts
  mount --bind resolv.conf /etc/resolv.conf
  mount --make-rshared /
  ip link set lo up
  sysctl -qw net.ipv4.ip_forward=1
}

start_kubelet() { # start_kubelet ADDRESS FLAG...
  daemon kubelet kubelet --kubeconfig "$STATE/kubeconfig" --config kubelet.yaml --root-dir "$PWD/kubelet" \
    --cert-dir "$PWD/kubelet/pki" --node-ip "$1" --volume-plugin-dir /run/flexvolume "${@:2}"
}

boot() { # PID 1 of the first node
  cd "$STATE" || return
  prepare_node lab
  await "the link to the host" ip link show lab1
  ip addr add "$NODE_IP/30" dev lab1 && ip link set lab1 up
  ip link add cni0 type bridge && ip link set cni0 up
  ip route add "$SERVICE_CIDR" dev cni0
  ip addr add "$DNS_IP/32" dev lo
  share_registries

  daemon etcd etcd --data-dir /run/etcd --quota-backend-bytes 4000000000
  daemon containerd containerd -c containerd.toml
  daemon registry env REGISTRY_HTTP_ADDR=127.0.0.1:5000 docker-registry serve registry.yaml
  daemon private-registry env REGISTRY_HTTP_ADDR=127.0.0.1:5001 REGISTRY_AUTH=htpasswd \
    REGISTRY_AUTH_HTPASSWD_REALM=lab REGISTRY_AUTH_HTPASSWD_PATH=registry.users docker-registry serve registry.yaml
  api_server apiserver --audit-policy-file audit.yaml --audit-log-path log/audit.jsonl
  await "the registry" curl -fs "http://$REGISTRY/v2/"
  (push_images)
  await "the API server" kubectl --kubeconfig kubeconfig get --raw /readyz
  # The last three flags lift the limits that would make one test's dead nodes delay the eviction from another's.
  daemon controllers kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --root-ca-file ca.crt --service-account-private-key-file sa.key --kube-api-qps 200 --kube-api-burst 300 \
    --flex-volume-plugin-dir /run/flexvolume --node-monitor-period 1s --node-monitor-grace-period 20s \
    --node-eviction-rate 10 --secondary-node-eviction-rate 10 --large-cluster-size-threshold 0
  # The scheduler can miss that a pod's claim has been bound, and would then try it again only after five minutes.
  daemon scheduler kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --pod-max-in-unschedulable-pods-duration 10s
  start_kubelet "$NODE_IP"
  daemon proxy kube-proxy --kubeconfig kubeconfig --cluster-cidr "$POD_CIDR" --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  daemon dns "$COREDNS" -conf Corefile
  daemon provisioner /usr/bin/python3 "${SELF%/*}/lib/provisioner.py" "https://$NODE_IP:6443" "$STATE"
  await "the storage classes" kube apply -f "${SELF%/*}/lib/storage-classes.yaml"
  while :; do sleep 3600 & wait; done
}
