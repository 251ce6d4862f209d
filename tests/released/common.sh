# shellcheck shell=bash
# What the `make` scripts share. Each sets OUT, its folder, and PREFIX, which its namespaces begin with.
ASHORE=$(readlink -f "$1")
eval "$("$(dirname "${BASH_SOURCE[0]}")/../../scripts/dev-cluster" env)"
export USER=ada HOSTNAME=ci
unset GITHUB_ACTOR GITLAB_USER_LOGIN

# Outside the repository, so that no revision names a commit.
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
cp -r "$OUT/sources/." "$WORK"
cd "$WORK" || exit

enter() {
  NAMESPACE=$PREFIX-$1
  kubectl delete namespace "$NAMESPACE" --ignore-not-found
  kubectl create namespace "$NAMESPACE"
}
leave() { kubectl delete namespace "$NAMESPACE" --wait=false; }
ashore() { "$ASHORE" -n "$NAMESPACE" "$@"; }

# The namespace's objects, one on a line, and what the binary says of them.
capture() {
  mkdir -p "$OUT/$1"
  kubectl get configmaps,secrets,deployments,leases -n "$NAMESPACE" --show-managed-fields -o json |
    jq -c '.items[] | select(.metadata.name != "kube-root-ca.crt") | del(.status)' >"$OUT/$1/objects.jsonl"
  ashore history --app shop --json | jq '.revisions' >"$OUT/$1/history.json"
  leave
}

dump() {
  enter dump
  ashore apply "$1" --no-wait
  sleep 30 # until the container has crashed a few times
  mkdir -p "$OUT/dump"
  ashore why --save dump.yaml || true
  grep -Ev '^ +(bootID|machineID|systemUUID|kernelVersion):' dump.yaml >"$OUT/dump/dump.yaml"
  ashore why --dump dump.yaml --json >why.json || true
  jq . why.json >"$OUT/dump/why.json"
  leave
}
