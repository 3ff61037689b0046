# Amazon EKS with S3, through an IAM role for the service account.
image:
  repository: 111122223333.dkr.ecr.eu-west-1.amazonaws.com/galaxy-llr
storage:
  region: eu-west-1
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/galaxy-llr
submitters:
  - {kind: Group, name: astronomers}
gpu:
  count: 1
  nodeSelector:
    eks.amazonaws.com/nodegroup: gpu
schedule:
  enabled: true
  releases: s3://my-bucket/releases
  reference: s3://my-bucket/sdss/reference
  out: s3://my-bucket/leaderboard
