# Google GKE with Cloud Storage (gs://), through Workload Identity. Build the images with EXTRAS=gcs.
image:
  repository: europe-docker.pkg.dev/my-project/images/galaxy-llr
serviceAccount:
  annotations:
    iam.gke.io/gcp-service-account: galaxy-llr@my-project.iam.gserviceaccount.com
submitters:
  - {kind: Group, name: astronomers@example.org}
gpu:
  count: 1
  nodeSelector:
    cloud.google.com/gke-accelerator: nvidia-l4
