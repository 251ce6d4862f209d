# shellcheck shell=bash
# What every script shares: progress lines, root where it is needed, and the tools to build with.

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo --preserve-env env "PATH=$PATH:/usr/sbin:/sbin" "$@"
  else
    die "this step needs root, and sudo is not installed; run it as root"
  fi
}

install_packages() { # install_packages NAME...: the Debian packages that are missing
  local package missing=()
  command -v apt-get >/dev/null || die "this needs Debian or Ubuntu; elsewhere, run: cargo test"
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_rust() {
  command -v cargo >/dev/null || die "Rust is not installed; get it from https://rustup.rs"
  install_packages gcc libc6-dev
}

need_micromamba() {
  command -v micromamba >/dev/null ||
    die "micromamba is not installed; see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}
