{{- if .Values.schedule.enabled }}
{{- $locations := list `{{workflow.parameters.releases}}` `--reference={{workflow.parameters.reference}}` `--out={{workflow.parameters.out}}` }}
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: {{ include "llr.name" . }}-discover
  labels:
    {{- include "llr.labels" . | nindent 4 }}
spec:
  schedules: [{{ quote .Values.schedule.cron }}]
  timezone: {{ quote .Values.schedule.timezone }}
  suspend: {{ .Values.schedule.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  workflowSpec:
    workflowTemplateRef: {name: {{ include "llr.name" . }}-discover}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: {{ include "llr.name" . }}-discover
  labels:
    {{- include "llr.labels" . | nindent 4 }}
# It has no exit handler or probe, which would cost an idle run a second pod.
spec:
  entrypoint: releases
  arguments:
    parameters:
      {{- range list "releases" "reference" "out" }}
      - {name: {{ . }}, value: {{ get $.Values.schedule . | quote }}}
      {{- end }}
  {{- include "llr.spec" . | nindent 2 }}
  templates:
    - name: releases
      dag:
        failFast: false
        tasks:
          - name: discover
            template: discover
          - name: evaluate
            depends: discover
            template: pipeline
            withParam: {{ quote `{{tasks.discover.outputs.parameters.releases}}` }}
            arguments:
              parameters:
                - {name: study, value: {{ quote `{{item.study}}` }}}
                - {name: out, value: {{ quote `{{item.out}}` }}}
                - {name: pods, value: {{ quote `{{item.pods}}` }}}
                - {name: reference, value: {{ quote `{{item.reference}}` }}}
          # With no release to score, evaluate is Skipped and this does not run.
          - name: publish
            depends: evaluate.Succeeded || evaluate.Failed || evaluate.Errored
            template: publish
    {{- include "llr.boundedPod" (dict "root" . "name" "discover" "outputs" (list "releases")
      "args" (concat (list "discover") $locations (list (printf "--pods=%d" (int .Values.workflow.podsPerStep))))) | nindent 4 }}
    - name: publish
      {{- include "llr.pod" (dict "root" . "args" (concat (list "step" "publish") $locations)) | nindent 6 }}
    {{- include "llr.pipeline" . | nindent 4 }}
{{- end }}
