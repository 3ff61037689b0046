# The values from which `make manifests` renders the plain manifests.
image:
  repository: registry.example.org/galaxy-llr
storage:
  existingSecret: galaxy-llr-bucket
fetch:
  existingSecret: galaxy-llr-archive
submitters:
  - {kind: Group, name: astronomers}
schedule:
  enabled: true
  releases: s3://my-bucket/releases
  reference: s3://my-bucket/sdss/reference
  out: s3://my-bucket/leaderboard
