# shellcheck shell=bash
# What scripts/test and scripts/record share. Sourced after common.sh.

# A live test mostly waits for other programs, so many more than one for each core run at once.
THREADS=${ASHORE_TEST_THREADS:-12}
PROGRAM=${CARGO_TARGET_DIR:-target}/debug/ashore
INCIDENT_FLAGS=()

stage() { say "$* (at $SECONDS s)"; }

# Always with the same packages and features, so that nothing is built twice.
cargo_test() { cargo test --locked --workspace --features cluster-tests "$@"; }

prepare() {
  need_rust
  install_packages git shellcheck
  scripts/dev-cluster install
  eval "$(scripts/dev-cluster env)"
  stage "building"
  cargo_test --no-run --quiet
}

start_cluster() {
  stage "starting the dev cluster"
  # The cluster and its tools are short of processor and not of memory.
  export GOGC=400
  scripts/dev-cluster status || trap 'scripts/dev-cluster down' EXIT
  scripts/dev-cluster docker
}

on_the_cluster() { # on_the_cluster TEST THREADS ARGUMENT...
  stage "testing: $1"
  ASHORE_TEST_KUBECONFIG=$KUBECONFIG cargo_test --test "$1" -- --test-threads "$2" "${@:3}"
}

incidents() { # incidents [WORD...]: those with one of these words in their name, or all
  local word words=()
  for word; do
    if compgen -G "tests/incidents/*$word*/" >/dev/null; then words+=("$word"); fi
  done
  (($# == 0 || ${#words[@]} > 0)) || return 0
  stage "testing: incidents"
  bench/incidents.py --ashore "$PROGRAM" --jobs "$THREADS" --verbose "${INCIDENT_FLAGS[@]}" "${words[@]}"
}
