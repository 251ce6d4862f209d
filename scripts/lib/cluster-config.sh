# shellcheck shell=bash
# The dev cluster's certificates and configuration files. Sourced by scripts/dev-cluster.

write_node_config() { # write_node_config ADDRESS POD_CIDR REGISTRY_ADDRESS: into the current folder
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$PWD/containerd.sock
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: $STATE/ca.crt}}
authorization: {mode: AlwaysAllow}
address: $1
clusterDNS: [$DNS_IP]
clusterDomain: cluster.local
nodeLeaseDurationSeconds: 10 # a heartbeat every quarter of this, so that many must be missed before a node is lost
cgroupDriver: cgroupfs
failSwapOn: false
failCgroupV1: false
maxPods: 250
registryPullQPS: 0
serializeImagePulls: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
podLogsDir: $PWD/pods
featureGates: {KubeletInUserNamespace: true} # tolerate sysctls and OOM scores it may not set
YAML
  cat >containerd.toml <<TOML
version = 2
root = "$PWD/containerd"
state = "/run/containerd"
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$REGISTRY/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "$DEBIAN/usr/lib/cni", conf_dir = "$PWD/cni" }
registry.mirrors."$REGISTRY".endpoint = ["http://$REGISTRY"]
registry.mirrors."$PRIVATE_REGISTRY".endpoint = ["http://$PRIVATE_REGISTRY"]
TOML
  mkdir cni
  cat >cni/lab.conflist <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "$2"}}]}
JSON
  printf '127.0.0.1 localhost lab\n%s registry.lab\n' "$3" >hosts
  printf 'nameserver 127.0.0.1\n' >resolv.conf
  chmod 644 hosts resolv.conf
}

write_config() {
  cd "$STATE" || return
  umask 077
  local token
  token=$(openssl rand -hex 16)
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lab-ca -keyout ca.key -out ca.crt 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=lab -CA ca.crt -CAkey ca.key \
    -addext "subjectAltName=IP:$NODE_IP,IP:127.0.0.1,IP:${SERVICE_CIDR%.*}.1" \
    -addext basicConstraints=CA:FALSE -keyout server.key -out server.crt 2>/dev/null
  openssl genrsa -out sa.key 2048 2>/dev/null
  echo "$token,admin,admin,system:masters" >tokens.csv
  htpasswd -Bbn lab lab >registry.users
  cat >kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: $CLUSTER
clusters: [{name: $CLUSTER, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $STATE/ca.crt}}]
users: [{name: admin$SUFFIX, user: {token: "$token"}}]
contexts: [{name: $CLUSTER, context: {cluster: $CLUSTER, user: admin$SUFFIX}}]
YAML
  cat >audit.yaml <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: ${LAB_AUDIT:-None}}]
YAML
  # No other name exists, and nothing is forwarded.
  cat >Corefile <<COREFILE
cluster.local in-addr.arpa {
  bind $DNS_IP
  errors
  kubernetes {
    kubeconfig $STATE/kubeconfig $CLUSTER
    pods insecure
  }
}
. {
  bind $DNS_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
COREFILE
  write_node_config "$NODE_IP" "$POD_CIDR" 127.0.0.1
  mkdir -p docker-config/cli-plugins
  echo "{version: 0.1, log: {level: warn}, storage: {filesystem: {rootdirectory: $STATE/registry}}}" >registry.yaml
  chown -R "$OWNER" kubeconfig ca.crt ca.key server.crt docker-config
}
