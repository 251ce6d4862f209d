# shellcheck shell=bash
# The dev cluster's images, built from Debian's programs. Sourced by scripts/dev-cluster.

push_blob() { # push_blob REPO FILE: prints the blob's descriptor fields
  local digest location
  digest=sha256:$(sha256sum <"$2" | cut -d' ' -f1)
  location=$(curl -fsS -X POST -o /dev/null -w '%header{location}' "http://$REGISTRY/v2/$1/blobs/uploads/")
  curl -fsS -X PUT -H 'Content-Type: application/octet-stream' --data-binary "@$2" "$location&digest=$digest"
  echo "\"digest\": \"$digest\", \"size\": $(stat -c%s "$2")"
}

push_image() { # push_image REPO:TAG ROOTFS ARCH CMD_JSON
  local repo=${1%:*} type=application/vnd.oci.image
  tar -C "$2" -cf layer.tar .
  gzip -1nc layer.tar >layer.tgz
  echo "{\"os\": \"linux\", \"architecture\": \"$3\", \"config\": {\"Env\": [\"PATH=/bin\", \"TAG=${1#*:}\"], \"Cmd\": $4},
    \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [\"sha256:$(sha256sum <layer.tar | cut -d' ' -f1)\"]}}" >config.json
  curl -fsS -X PUT -H "Content-Type: $type.manifest.v1+json" "http://$REGISTRY/v2/$repo/manifests/${1#*:}" -d "{
    \"schemaVersion\": 2, \"mediaType\": \"$type.manifest.v1+json\",
    \"config\": {\"mediaType\": \"$type.config.v1+json\", $(push_blob "$repo" config.json)},
    \"layers\": [{\"mediaType\": \"$type.layer.v1.tar+gzip\", $(push_blob "$repo" layer.tgz)}]}"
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
  curl -fs -o /dev/null -H 'Accept: application/vnd.oci.image.manifest.v1+json' \
    "http://$REGISTRY/v2/${1%:*}/manifests/${1#*:}" && return
  cd "$STATE/images" || return
  rm -rf "$name" && cp -a root "$name"
  cp -L "$2" "$name/bin/$name"
  # A program with no libraries may still ask for the loader, which the shell has too.
  ldd "$2" /bin/sh | grep -v ':$' | grep -o '/[^ ]*' | sort -u | xargs cp -L --parents -t "$name"
  push_image "$1" "$name" "$(dpkg --print-architecture)" "[], \"Entrypoint\": [\"$name\"]"
}
