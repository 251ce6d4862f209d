# shellcheck shell=bash
# The dev cluster's images, built from Debian's programs. Sourced by scripts/dev-cluster.

digest_of() { # digest_of FILE: a large layer has its hash in a file beside it
  if [[ -e $1.sha256 ]]; then echo "sha256:$(<"$1.sha256")"; else echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"; fi
}

has_image() { # has_image REPO:TAG
  curl -fs -o /dev/null -H 'Accept: application/vnd.oci.image.manifest.v1+json' "http://$REGISTRY/v2/${1%:*}/manifests/${1#*:}"
}

push_blob() { # push_blob REPO FILE: prints the blob's descriptor fields
  local digest location
  digest=$(digest_of "$2")
  if ! curl -fsI -o /dev/null "http://$REGISTRY/v2/$1/blobs/$digest"; then
    location=$(curl -fsS -X POST -o /dev/null -w '%header{location}' "http://$REGISTRY/v2/$1/blobs/uploads/")
    curl -fsS -H 'Content-Type: application/octet-stream' -T "$2" "$location&digest=$digest"
  fi
  echo "\"digest\": \"$digest\", \"size\": $(stat -c%s "$2")"
}

# The layers are not compressed, which would only cost time on one machine.
push_image() { # push_image REPO:TAG ROOTFS ARCH CMD_JSON [LOWER_LAYER]
  local repo=${1%:*} type=application/vnd.oci.image layer digests='' layers=''
  tar -C "$2" -cf layer.tar .
  for layer in "${@:5}" layer.tar; do
    digests+="${digests:+, }\"$(digest_of "$layer")\""
    layers+="${layers:+, }{\"mediaType\": \"$type.layer.v1.tar\", $(push_blob "$repo" "$layer")}"
  done
  echo "{\"os\": \"linux\", \"architecture\": \"$3\", \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [$digests]},
    \"config\": {\"Env\": [\"PATH=${SEARCH_PATH:-/bin}\", \"TAG=${1#*:}\"], \"Cmd\": $4}}" >config.json
  curl -fsS -X PUT -H "Content-Type: $type.manifest.v1+json" "http://$REGISTRY/v2/$repo/manifests/${1#*:}" -d "{
    \"schemaVersion\": 2, \"mediaType\": \"$type.manifest.v1+json\",
    \"config\": {\"mediaType\": \"$type.config.v1+json\", $(push_blob "$repo" config.json)}, \"layers\": [$layers]}"
}

push_images() {
  local arch tag
  arch=$(dpkg --print-architecture)
  mkdir -p "$STATE"/images/root/{bin,tmp,www}
  cd "$STATE/images" || return
  chmod 1777 root/tmp root/www
  cp "$(find "$DEBIAN" -path '*bin/busybox')" root/bin/
  for applet in $(root/bin/busybox --list | grep -vx busybox); do ln -s busybox "root/bin/$applet"; done
  cat >root/bin/serve <<'SH'
#!/bin/sh
# Answers with its image tag on port 8080, and exits promptly on SIGTERM.
trap 'exit 0' TERM
echo "$TAG" >/www/index.html
httpd -f -p 8080 -h /www &
wait
SH
  chmod +x root/bin/serve
  push_image pause:1 root "$arch" '["sh", "-c", "trap exit TERM; sleep 2147483647 & wait"]'
  for tag in v1 v2 v3 1234567; do push_image "app:$tag" root "$arch" '["serve"]'; done
  cp -a root foreign # the same program, with an ELF header that says s390x
  printf '\x16\x00' | dd of=foreign/bin/busybox bs=1 seek=18 conv=notrunc status=none
  push_image app:foreign foreign s390x '["busybox", "true"]'
}

push_program() { # push_program REPO:TAG PROGRAM: BusyBox, and one program with its libraries as the entry point
  local name=${2##*/}
  has_image "$1" && return
  cd "$STATE/images" || return
  rm -rf "$name" && cp -a root "$name"
  cp -L "$2" "$name/bin/$name"
  # A program with no libraries may still ask for the loader, which the shell has too.
  ldd "$2" /bin/sh | grep -v ':$' | grep -o '/[^ ]*' | sort -u | xargs cp -L --parents -t "$name"
  push_image "$1" "$name" "$(dpkg --print-architecture)" "[], \"Entrypoint\": [\"$name\"]"
}
