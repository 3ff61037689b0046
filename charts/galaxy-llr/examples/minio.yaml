# An on-premises cluster without GPUs, with MinIO behind a private CA, and Prometheus.
image:
  repository: registry.example.org/galaxy-llr
  pullSecrets: [registry]
storage:
  existingSecret: galaxy-llr-bucket
  endpoint: https://minio.example.org:9000
submitters:
  - {kind: Group, name: astronomers}
schedule:
  enabled: true
  releases: s3://galaxies/releases
  reference: s3://galaxies/sdss/reference
  out: s3://galaxies/leaderboard
metrics:
  pushgateway: http://pushgateway.monitoring:9091
  dashboard:
    enabled: true
pod:
  env:
    - {name: AWS_CA_BUNDLE, value: /etc/minio-ca/ca.crt}
  volumes:
    - {name: minio-ca, configMap: {name: minio-ca}}
  volumeMounts:
    - {name: minio-ca, mountPath: /etc/minio-ca, readOnly: true}
