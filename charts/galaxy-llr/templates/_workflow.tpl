{{/* Argo's own variables are written in `back quotes`, so that Helm leaves their braces alone. */}}

{{/* What every workflow's spec has. Each has a parameter named out. */}}
{{- define "llr.spec" -}}
serviceAccountName: {{ include "llr.serviceAccount" . | quote }}
parallelism: {{ int .Values.workflow.parallelism }}
activeDeadlineSeconds: {{ int .Values.workflow.deadlineSeconds }}
ttlStrategy:
  secondsAfterSuccess: {{ int .Values.workflow.keepSucceededSeconds }}
  secondsAfterFailure: {{ int .Values.workflow.keepFailedSeconds }}
podGC: {strategy: OnPodSuccess, deleteDelayDuration: 10m}
synchronization:
  mutexes:
    - name: {{ `galaxy-llr:{{workflow.parameters.out}}` | quote }}
podMetadata:
  labels: {{ merge (include "llr.labels" . | fromYaml) .Values.pod.labels | toJson }}
  {{- with .Values.pod.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
securityContext: {{ toJson .Values.pod.securityContext }}
podSpecPatch: |
  terminationGracePeriodSeconds: {{ int .Values.pod.terminationGracePeriodSeconds }}
{{- if .Values.workflow.restrictExecutor }}
  initContainers:
    - name: init
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: wait
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - {{ merge (dict "name" "scratch") (.Values.pod.scratch | default (dict "emptyDir" dict)) | toJson }}
  {{- range .Values.pod.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The template `pipeline`, which follows files/graph.yaml, and those that it calls. */}}
{{- define "llr.pipeline" -}}
{{- $graph := .Files.Get "files/graph.yaml" | fromYamlArray }}
{{- $outputs := list "plan" }}
{{- $done := dict "select" "select" }}
{{- $plan := `{{tasks.select.outputs.parameters.plan}}` -}}
- name: pipeline
  inputs:
    parameters:
      - name: study
      - name: out
      - {name: reference, default: ""}
      - {name: data-root, default: ""}
      - {name: replace-reference, default: "false"}
      - {name: check, default: "true"}
      - {name: pods, default: {{ int .Values.workflow.podsPerStep | quote }}}
  dag:
    tasks:
      - name: select
        template: select
        arguments:
          parameters:
            {{- range list "study" "out" "reference" "data-root" "replace-reference" "check" "pods" }}
            - {name: {{ . }}, value: {{ printf `{{inputs.parameters.%s}}` . | quote }}}
            {{- end }}
      {{- range $graph }}
      {{- $needs := list }}
      {{- range .needs }}{{ $needs = append $needs (get $done .) }}{{ end }}
      {{- $outputs = append $outputs .name }}
      {{- $_ := set $done .name .name }}
      - name: {{ .name }}
        depends: {{ join " && " $needs }}
        template: task
        withParam: {{ printf `{{tasks.select.outputs.parameters.%s}}` .name | quote }}
        arguments:
          parameters:
            - {name: step, value: {{ .name }}}
            - {name: plan, value: {{ quote $plan }}}
            - {name: task, value: {{ quote `{{item}}` }}}
      {{- if .networks }}
      {{- $full := printf "%s-full" .name }}
      {{- $outputs = concat $outputs (list $full (printf "%s-any" $full)) }}
      {{- $_ := set $done .name (printf "%s && %s" .name $full) }}
      - name: {{ $full }}
        depends: {{ join " && " $needs }}
        template: full-tasks
        arguments:
          parameters:
            - {name: step, value: {{ .name }}}
            - {name: plan, value: {{ quote $plan }}}
            - {name: tasks, value: {{ printf `{{tasks.select.outputs.parameters.%s}}` $full | quote }}}
            - {name: any, value: {{ printf `{{tasks.select.outputs.parameters.%s-any}}` $full | quote }}}
      {{- end }}
      {{- end }}
- name: full-tasks
  parallelism: {{ int .Values.gpu.parallelism }}
  inputs:
    parameters: [{name: step}, {name: plan}, {name: tasks}, {name: any}]
  dag:
    tasks:
      - name: probe
        template: full-probe
        when: {{ quote `{{inputs.parameters.any}} == true` }}
      - name: task
        depends: probe
        template: full-task
        withParam: {{ quote `{{inputs.parameters.tasks}}` }}
        arguments:
          parameters:
            - {name: step, value: {{ quote `{{inputs.parameters.step}}` }}}
            - {name: plan, value: {{ quote `{{inputs.parameters.plan}}` }}}
            - {name: task, value: {{ quote `{{item}}` }}}
{{ include "llr.boundedPod" (dict "root" . "name" "full-probe" "full" true "args" (list "--help")) }}
- name: select
  inputs:
    parameters: [{name: study}, {name: out}, {name: reference}, {name: data-root}, {name: replace-reference}, {name: check}, {name: pods}]
  {{- include "llr.pod" (dict "root" . "outputs" $outputs
    "env" (dict "LLR_REPLACE_REFERENCE" `{{inputs.parameters.replace-reference}}` "LLR_CHECK" `{{inputs.parameters.check}}`)
    "args" (list "step" "select" `{{inputs.parameters.study}}` `--out={{inputs.parameters.out}}`
      `--reference={{inputs.parameters.reference}}` `--data-root={{inputs.parameters.data-root}}`
      `--pods={{inputs.parameters.pods}}`)) | nindent 2 }}
{{- range $name := list "task" "full-task" }}
- name: {{ $name }}
  inputs:
    parameters: [{name: step}, {name: plan}, {name: task}]
  metadata:
    labels: {galaxy-llr/step: {{ quote `{{inputs.parameters.step}}` }}}
  {{- include "llr.pod" (dict "root" $ "full" (eq $name "full-task")
    "args" (list "step" `{{inputs.parameters.step}}` `--plan={{inputs.parameters.plan}}`
      `--task={{inputs.parameters.task}}`)) | nindent 2 }}
{{- end }}
{{- end }}
