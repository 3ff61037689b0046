{{- if .Values.metrics.rules.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "llr.name" . | quote }}
  labels:
    {{- merge (include "llr.labels" . | fromYaml) .Values.metrics.rules.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "llr.name" . }}-dashboard
  labels:
    {{- merge (include "llr.labels" . | fromYaml) .Values.metrics.dashboard.labels | toYaml | nindent 4 }}
data:
  galaxy-llr.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
