# Written by `make manifests` from the chart and k8s/values.yaml.
---
# Source: galaxy-llr/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "galaxy-llr"
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
---
# Source: galaxy-llr/templates/rbac.yaml
# All that Argo's executor needs. The pipeline itself never calls Kubernetes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: galaxy-llr-executor
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
# Source: galaxy-llr/templates/rbac.yaml
# All that `llr submit` and `argo terminate` need.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: galaxy-llr-submitter
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
rules:
  # It has no resourceNames, because an Argo Server checks this permission without the template's name.
  - apiGroups: [argoproj.io]
    resources: [workflowtemplates]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [create, get, patch]
---
# Source: galaxy-llr/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: galaxy-llr-executor
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: galaxy-llr-executor}
subjects:
  - {kind: ServiceAccount, name: "galaxy-llr"}
---
# Source: galaxy-llr/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: galaxy-llr-submitter
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: galaxy-llr-submitter}
subjects:
  - kind: Group
    name: astronomers
