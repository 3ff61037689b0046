{{- /* The two templates differ only in their parameters: a plan has no tasks for what a reference holds. */}}
{{- range $kind := list "study" "evaluate" }}
{{- $own := ternary "replace-reference" "reference" (eq $kind "study") }}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: {{ include "llr.name" $ }}-{{ $kind }}
  labels:
    {{- include "llr.labels" $ | nindent 4 }}
spec:
  entrypoint: main
  onExit: finish
  arguments:
    parameters:
      - {name: study, description: The URL of the study file.}
      - {name: out, description: "Where the results go, without a final slash."}
      - {name: data-root, value: "", description: "Where relative paths start, if not in the study's folder."}
      - {name: fetch, value: "false", description: Begin by downloading what the study's fetch block names.}
      - {name: check, value: "true", description: Refuse a study in which llr check finds an error.}
      {{- if eq $kind "study" }}
      - {name: replace-reference, value: "false", description: Replace a different reference under out.}
      {{- else }}
      - {name: reference, description: The reference folder of a finished study.}
      {{- end }}
  {{- include "llr.spec" $ | nindent 2 }}
  templates:
    {{- include "llr.pipeline" $ | nindent 4 }}
    - name: main
      dag:
        tasks:
          # A probe fails the workflow if no pod of its pool can start.
          - name: probe
            template: probe
          - name: fetch
            depends: probe
            template: fetch
            when: {{ quote `{{workflow.parameters.fetch}} == true` }}
          - name: pipeline
            depends: fetch
            template: pipeline
            arguments:
              parameters:
                {{- range list "study" "out" "data-root" "check" $own }}
                - {name: {{ . }}, value: {{ printf `{{workflow.parameters.%s}}` . | quote }}}
                {{- end }}
    - name: fetch
      metadata:
        labels: {galaxy-llr/step: fetch}
      {{- $args := list "step" "fetch" `{{workflow.parameters.study}}` `--data-root={{workflow.parameters.data-root}}` }}
      {{- if eq $kind "evaluate" }}{{ $args = append $args `--reference={{workflow.parameters.reference}}` }}{{ end }}
      {{- include "llr.pod" (dict "root" $ "fetch" true "args" $args) | nindent 6 }}
    {{- include "llr.boundedPod" (dict "root" $ "name" "probe" "args" (list "--help")) | nindent 4 }}
    {{- include "llr.boundedPod" (dict "root" $ "name" "finish"
      "args" (list "step" "finish" `--out={{workflow.parameters.out}}` `--status={{workflow.status}}`)) | nindent 4 }}
{{- end }}
