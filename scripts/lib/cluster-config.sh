# shellcheck shell=bash
# The dev cluster's certificates and configuration files. Sourced by scripts/dev-cluster.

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
current-context: lab
clusters: [{name: lab, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $STATE/ca.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
YAML
  cat >audit.yaml <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: ${LAB_AUDIT:-None}}]
YAML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$STATE/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
address: 127.0.0.1
clusterDNS: [${SERVICE_CIDR%.*}.10] # nothing answers there: pods find Services by their environment variables
cgroupDriver: cgroupfs
failSwapOn: false
failCgroupV1: false
maxPods: 250
registryPullQPS: 0
serializeImagePulls: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
podLogsDir: $STATE/pods
featureGates: {KubeletInUserNamespace: true} # tolerate sysctls and OOM scores it may not set
YAML
  cat >containerd.toml <<TOML
version = 2
root = "$STATE/containerd"
state = "/run/containerd"
grpc.address = "$STATE/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$REGISTRY/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "$DEBIAN/usr/lib/cni", conf_dir = "$STATE/cni" }
registry.mirrors."$REGISTRY".endpoint = ["http://$REGISTRY"]
registry.mirrors."$PRIVATE_REGISTRY".endpoint = ["http://$PRIVATE_REGISTRY"]
TOML
  mkdir -p cni docker-config/cli-plugins
  ln -s "$TOOLS/bin/docker-compose" docker-config/cli-plugins/
  cat >cni/lab.conflist <<JSON
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "$POD_CIDR"}}]}
JSON
  echo "{version: 0.1, log: {level: warn}, storage: {filesystem: {rootdirectory: $STATE/registry}}}" >registry.yaml
  printf '127.0.0.1 localhost registry.lab lab\n' >hosts
  printf 'nameserver 127.0.0.1\n' >resolv.conf
  chmod 644 hosts resolv.conf
  chown -R "$OWNER" kubeconfig ca.crt ca.key server.crt docker-config
}
