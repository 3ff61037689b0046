{{- $name := include "llr.name" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "llr.serviceAccount" . | quote }}
  labels:
    {{- include "llr.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
# All that Argo's executor needs. The pipeline itself never calls Kubernetes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-executor
  labels:
    {{- include "llr.labels" . | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-executor
  labels:
    {{- include "llr.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-executor}
subjects:
  - {kind: ServiceAccount, name: {{ include "llr.serviceAccount" . | quote }}}
---
# All that `llr submit` and `argo terminate` need.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-submitter
  labels:
    {{- include "llr.labels" . | nindent 4 }}
rules:
  # It has no resourceNames, because an Argo Server checks this permission without the template's name.
  - apiGroups: [argoproj.io]
    resources: [workflowtemplates]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [create, get, patch]
{{- with .Values.submitters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-submitter
  labels:
    {{- include "llr.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-submitter}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
