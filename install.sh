#!/bin/sh
# Installs a release of Ashore, once its checksum has been checked. docs/install.md lists the variables.
set -eu

# A published copy has its own releases page here.
PUBLISHED=

die() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

fetch() { # fetch NAME
  curl -fsSL --proto-redir =https --connect-timeout 15 --max-time 600 --retry 2 -o "$work/$1" -- "$from/$1" ||
    die "$from/$1 could not be downloaded; check ASHORE_RELEASES and ASHORE_VERSION"
}

target() {
  case $(uname -s)/$(uname -m) in
    Linux/x86_64) echo x86_64-unknown-linux-gnu ;;
    Linux/aarch64 | Linux/arm64) echo aarch64-unknown-linux-gnu ;;
    Darwin/arm64) echo aarch64-apple-darwin ;;
    Darwin/x86_64) echo x86_64-apple-darwin ;;
    MINGW*/x86_64 | MSYS*/x86_64) echo x86_64-pc-windows-msvc ;;
    *) die "there is no release for $(uname -sm); build Ashore from source" ;;
  esac
}

checksum() {
  if command -v sha256sum >/dev/null; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -d' ' -f1
}

# Nothing runs before the last line, so a download of this script that is cut short does no harm.
main() {
  releases=${ASHORE_RELEASES:-$PUBLISHED} version=${ASHORE_VERSION:-latest}
  [ -n "$releases" ] || die "set ASHORE_RELEASES to the releases page to install from"
  case $releases in
    https://* | file://*) ;;
    *) die "ASHORE_RELEASES must begin with https:// or file://" ;;
  esac
  case $version in
    latest) from=$releases/latest/download ;;
    *[!0-9A-Za-z.+-]*) die "ASHORE_VERSION must be a version, such as 0.1.0" ;;
    *) from=$releases/download/v${version#v} ;;
  esac
  if [ "$(id -u)" = 0 ]; then prefix=${ASHORE_PREFIX:-/usr/local}; else prefix=${ASHORE_PREFIX:-$HOME/.local}; fi
  target=$(target) work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT

  fetch SHA256SUMS
  line=$(tr -d '\r' <"$work/SHA256SUMS" | grep -E "^[0-9a-f]{64} [ *]ashore-[0-9A-Za-z.+-]+-$target\\.tar\\.gz\$" | head -n 1)
  [ -n "$line" ] || die "that release has no archive for $target"
  archive=${line#*[ ][ *]} wanted=${ASHORE_SHA256:-${line%% *}}
  fetch "$archive"
  [ "$(checksum "$work/$archive")" = "$wanted" ] || die "$archive does not have the checksum $wanted, so nothing was installed"

  mkdir "$work/files"
  tar -xzf "$work/$archive" -C "$work/files" --strip-components 1 --no-same-owner
  [ -e "$work/files/bin/ashore" ] || [ -e "$work/files/bin/ashore.exe" ] || die "$archive does not hold the program, so nothing was installed"
  installed=$("$work/files/bin/ashore" --version) || die "the program does not run on this machine, so nothing was installed"
  mkdir -p "$prefix/bin" || die "$prefix cannot be written; set ASHORE_PREFIX to another folder"
  [ ! -d "$work/files/share" ] || cp -R "$work/files/share" "$prefix/"
  # By a rename, so that a running Ashore is left whole.
  for program in "$work"/files/bin/*; do
    cp "$program" "$prefix/bin/.ashore.new"
    mv -f "$prefix/bin/.ashore.new" "$prefix/bin/${program##*/}"
  done
  echo "installed $installed in $prefix/bin"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "add $prefix/bin to your PATH" ;;
  esac
}

main
