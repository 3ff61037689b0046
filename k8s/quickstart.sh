#!/usr/bin/env bash
# usage: quickstart.sh CONTEXT FOLDER [OPTION OF llr smoke...]
# From an empty cluster to the toy universe's report in FOLDER. Run by `make quickstart`; a second run resumes.
set -euo pipefail
context=$1 folder=$2
shift 2
namespace=galaxy-llr-quickstart
bin=.venv/bin
: "${ARGO_MANIFEST:=https://github.com/argoproj/argo-workflows/releases/download/v4.1.2/install.yaml}"

fail() { echo "quickstart: $*" >&2; exit 2; }
kube() { kubectl --context "$context" "$@"; }
here() { kube --namespace "$namespace" "$@"; }
secret() { here get secret minio --output "go-template={{.data.$1 | base64decode}}"; }

case $context:$IMAGE in
  kind-*) loader=kind pull=Never ;;
  *:*/*) loader=$DOCKER pull=Always ;;
  *) fail "$context is not a kind cluster. Set IMAGE to a repository that you can push to and it can pull from." ;;
esac
for program in kubectl helm "$DOCKER" "$loader"; do
  command -v "$program" >/dev/null || fail "$program is not on PATH."
done
architecture=$(kube get nodes --output 'jsonpath={.items[0].status.nodeInfo.architecture}')

echo "== The image"
make --no-print-directory image VARIANTS=cpu PLATFORM="linux/$architecture"
if [ "$loader" = kind ]; then
  kind load docker-image "$IMAGE:$TAG" --name "${context#kind-}"
else
  "$DOCKER" push "$IMAGE:$TAG"
fi

echo "== Argo Workflows"
ours=app.kubernetes.io/managed-by=galaxy-llr-quickstart
if [ -z "$(kube get crd workflows.argoproj.io --ignore-not-found --output name)" ]; then
  kube create namespace argo --dry-run=client --output yaml | kube apply --filename -
  kube label namespace argo "$ours" --overwrite
fi
if [ -n "$(kube get namespace --selector "$ours" --output name)" ]; then
  kube apply --namespace argo --server-side --filename "$ARGO_MANIFEST"
  kube rollout status --namespace argo deployment/workflow-controller --timeout 10m
else
  echo "The cluster's own is left as it is. Its controller must watch the namespace $namespace."
fi

echo "== MinIO"
sed "s/name: galaxy-llr$/name: $namespace/" k8s/namespace.yaml | kube apply --filename -
if [ -z "$(here get secret minio --ignore-not-found --output name)" ]; then
  "$bin/python" -c 'import secrets; print(f"AWS_ACCESS_KEY_ID=llr\nAWS_SECRET_ACCESS_KEY={secrets.token_hex(20)}")' |
    here create secret generic minio --from-env-file /dev/stdin
fi
sed "${MINIO_IMAGE:+s|image: .*|image: $MINIO_IMAGE|}" k8s/minio.yaml | here apply --filename -
here rollout status deployment/minio --timeout 10m

echo "== The chart"
# These requests fit a laptop's node: two cores, and a kubelet that may keep no account of its disk.
helm upgrade --install galaxy-llr charts/galaxy-llr --kube-context "$context" --namespace "$namespace" --hide-notes \
  --set-string "image.repository=$IMAGE,image.tag=$TAG,image.pullPolicy=$pull" \
  --set-string cpu.resources.requests.cpu=500m,cpu.resources.requests.ephemeral-storage=0 \
  --set "storage.existingSecret=minio,storage.endpoint=http://minio:9000,workflow.parallelism=4"

echo "== The toy universe"
exec 3< <(exec kubectl --context "$context" --namespace "$namespace" port-forward service/minio :9000)
forward=$!
trap 'kill $forward 2>/dev/null' EXIT
read -r _ _ address _ <&3 || fail "kubectl could not forward a port to MinIO."  # Forwarding from ADDRESS -> 9000
cat <&3 >/dev/null &
unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3
AWS_ACCESS_KEY_ID=$(secret AWS_ACCESS_KEY_ID) AWS_SECRET_ACCESS_KEY=$(secret AWS_SECRET_ACCESS_KEY)
export AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_ENDPOINT_URL=http://$address
"$bin/python" -c 'import s3fs; s3fs.S3FileSystem().makedirs("llr", exist_ok=True)'
"$bin/llr" smoke --out s3://llr/smoke --context "$context" --namespace "$namespace" "$@"

"$bin/python" - "$folder" <<'COPY'
import sys

import s3fs

bucket = s3fs.S3FileSystem()
for name in ("report.html", "figures", "paper", "tables"):
    for path in bucket.find(f"llr/smoke/{name}"):
        bucket.get(path, sys.argv[1] + path.removeprefix("llr/smoke"))
COPY
echo "The report has been copied to $folder/report.html."
echo "To remove the trial: kubectl --context $context delete namespace $namespace"
