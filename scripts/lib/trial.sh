# shellcheck shell=bash
# Trying an installed Ashore on the dev cluster, from a folder outside the checkout. Sourced after common.sh.

begin_trial() { # begin_trial up|docker: a dev cluster that it had to start, it also stops
  SCRATCH=$(mktemp -d)
  trap 'as_root rm -rf "$SCRATCH"' EXIT
  scripts/dev-cluster status || trap 'as_root rm -rf "$SCRATCH"; scripts/dev-cluster down' EXIT
  scripts/dev-cluster "$1"
  eval "$(scripts/dev-cluster env)"
  export ASHORE_NO_REGISTRY_CHECK=1 # only the nodes can reach its registry
  export DIST=$SCRATCH/dist
  cp -r examples "$SCRATCH"
}

deploy_with() ( # deploy_with COMMAND...: a good deploy, a broken one, and a delete
  say "deploying with $*"
  cd "$SCRATCH" || exit
  local app=(--app web -n "test-install-$$") status=0
  "$@" apply examples/kustomize/prod "${app[@]}" --create-namespace -q
  "$@" apply examples/kustomize/prod "${app[@]}" --image registry.lab:5000/app:none --grace 1s >said 2>&1 || status=$?
  if ((status != 1)) || ! grep -q 'error\[image-not-found\]' said; then
    die "a missing image was not named: $(<said)"
  fi
  "$@" delete "${app[@]}" --yes -q
)
