#!/usr/bin/env bash
# usage: build.sh FOLDER
# Builds the Dockerfile's cpu target and a pause image into FOLDER/*.tar, without Docker or a registry.
set -euo pipefail
folder=$1
mkdir -p "$folder"
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker

# usage: assemble NAME SOURCE DESTINATION CONFIG...
assemble() {
  local container
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$2" "$3"
  buildah config "${@:4}" "$container"
  buildah commit --quiet --rm "$container" "localhost/$1:test"
}

if ! buildah inspect --type image localhost/llr-base:test >/dev/null 2>&1; then
  [ -f "$folder/base.tar" ] || unshare --mount mmdebstrap --mode=root --variant=apt \
    --include=python3,python3-venv,ca-certificates bookworm "$folder/base.tar"
  assemble llr-base "$folder/base.tar" / --env PATH=/usr/local/bin:/usr/bin:/bin
fi
assemble llr-pause "$(command -v catatonit)" /pause --entrypoint '["/pause", "-P"]'

# pip trusts what this machine trusts, for the sake of networks that inspect TLS.
bundle=/etc/ssl/certs/ca-certificates.crt
printf '[global]\ncert = %s\n' "$bundle" > "$folder/pip.conf"
buildah build --layers --pull-never --target cpu --build-arg BASE_IMAGE=localhost/llr-base:test \
  --volume "$bundle:$bundle:ro" --volume "$folder/pip.conf:/etc/pip.conf:ro" --tag localhost/galaxy-llr:test .

for image in llr-pause galaxy-llr; do
  rm -f "$folder/$image.tar"
  buildah push --quiet "localhost/$image:test" "docker-archive:$folder/$image.tar:localhost/$image:test"
done
