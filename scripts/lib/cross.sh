# shellcheck shell=bash
# What it takes to build for, and run as, another machine than this one. Sourced after common.sh.

CROSS=${XDG_CACHE_HOME:-$HOME/.cache}/ashore-cross
# The oldest that Rust itself supports: that of CentOS 7.
GLIBC=2.17

fetch_once() { # fetch_once NAME PACKAGE...: from conda-forge, into $CROSS/NAME
  [[ ! -e $CROSS/$1/fetched ]] || return 0
  need_micromamba
  say "fetching ${*:2}"
  rm -rf "${CROSS:?}/$1"
  micromamba create -q -y -r "$CROSS/mamba" -p "$CROSS/$1" -c conda-forge "${@:2}" >&2
  touch "$CROSS/$1/fetched"
}

need_zig() { # it compiles the C and links, for any platform and any version of glibc
  fetch_once zig python=3.12 pip
  [[ -x $CROSS/zig/bin/cargo-zigbuild ]] ||
    "$CROSS/zig/bin/python" -m pip install -q --root-user-action ignore cargo-zigbuild==0.24.1 ziglang==0.15.2
  export PATH=$PATH:$CROSS/zig/bin CARGO_ZIGBUILD_PYTHON_PATH=$CROSS/zig/bin/python
}

on_old_linux() { # on_old_linux ARCH PROGRAM ARGUMENT...: with that glibc, and under qemu if ARCH is not this machine's
  local root=$CROSS/glibc-$1/$1-conda-linux-gnu/sysroot emulator=()
  fetch_once "glibc-$1" "sysroot_linux-${1#x86_}=$GLIBC"
  if [[ $1 != "$(uname -m)" ]]; then
    install_packages qemu-user-static
    emulator=("qemu-$1-static")
  fi
  "${emulator[@]}" "$root"/lib64/ld-linux-*.so.* --inhibit-cache --library-path "$root/lib64" "${@:2}"
}
