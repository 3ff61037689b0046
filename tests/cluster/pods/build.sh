#!/usr/bin/env bash
# usage: build.sh FOLDER
# Builds the Dockerfile's cpu target, MinIO and a pause image into FOLDER/*.tar, without Docker or a registry.
# FOLDER/apptainer is the first of them as an Apptainer sandbox.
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
assemble llr-minio .tools/bin/minio /bin/minio --env PATH=/bin

# pip trusts what this machine trusts, for the sake of networks that inspect TLS.
bundle=/etc/ssl/certs/ca-certificates.crt
printf '[global]\ncert = %s\n' "$bundle" > "$folder/pip.conf"
buildah build --layers --pull-never --target cpu --build-arg BASE_IMAGE=localhost/llr-base:test \
  --volume "$bundle:$bundle:ro" --volume "$folder/pip.conf:/etc/pip.conf:ro" --tag localhost/galaxy-llr:test .

for image in llr-pause llr-minio galaxy-llr; do
  rm -f "$folder/$image.tar"
  buildah push --quiet "localhost/$image:test" "docker-archive:$folder/$image.tar:localhost/$image:test"
done
PATH=$PWD/build/apptainer/bin:$PATH apptainer --quiet build --force --disable-cache --sandbox "$folder/apptainer" \
  "docker-archive:$folder/galaxy-llr.tar"
