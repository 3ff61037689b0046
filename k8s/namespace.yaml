apiVersion: v1
kind: Namespace
metadata:
  name: galaxy-llr
  labels:
    pod-security.kubernetes.io/enforce: restricted
