# Azure AKS with Blob Storage (az://), through Workload ID. Build the images with EXTRAS=azure.
image:
  repository: myregistry.azurecr.io/galaxy-llr
serviceAccount:
  annotations:
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
submitters:
  - {kind: Group, name: 11111111-1111-1111-1111-111111111111}
gpu:
  count: 1
  nodeSelector:
    kubernetes.azure.com/agentpool: gpu
  tolerations:
    - {key: sku, operator: Equal, value: gpu, effect: NoSchedule}
pod:
  labels:
    azure.workload.identity/use: "true"
  env:
    - {name: AZURE_STORAGE_ACCOUNT_NAME, value: myaccount}
    - {name: AZURE_STORAGE_ANON, value: "false"}
