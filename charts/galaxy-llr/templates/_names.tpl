{{/* Everything is named after the release, so that `llr submit --release` finds it. */}}
{{- define "llr.name" -}}
{{- if gt (len .Release.Name) 43 }}
{{- fail "Choose a release name of at most 43 characters: a CronWorkflow's name may have only 52." }}
{{- end }}
{{- .Release.Name }}
{{- end }}

{{- define "llr.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "llr.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "llr.name" .) }}
{{- end }}
