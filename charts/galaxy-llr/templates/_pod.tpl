{{/*
The part of an Argo template that makes it a pod running `llr`.
Takes root, args, and optionally full (a pod of the `gpu` pool), env, outputs (names of parameters),
fetch (the pod that downloads) and once (no retries).
*/}}
{{- define "llr.pod" -}}
{{- $values := .root.Values }}
{{- $gpus := ternary (int $values.gpu.count) 0 (default false .full) }}
{{- $size := ternary $values.gpu $values.cpu (default false .full) }}
{{- $nodes := ternary $values.gpu $values.cpu (gt $gpus 0) }}
{{- $resources := deepCopy $size.resources }}
{{- $image := printf "%s:%s" $values.image.repository (default .root.Chart.AppVersion $values.image.tag) }}
{{- $env := merge (dict "LLR_LOG_FORMAT" "json") (default dict .env) (dict
  "LLR_PUSHGATEWAY" $values.metrics.pushgateway
  "AWS_ENDPOINT_URL" $values.storage.endpoint
  "AWS_DEFAULT_REGION" $values.storage.region) }}
{{- if $gpus }}
{{- $image = printf "%s-cuda" $image }}
{{- $resources = merge (dict "limits" (dict $values.gpu.resourceName (toString $gpus))) $resources }}
{{- $_ := set $env "LLR_GPUS" (toString $gpus) }}
{{- end -}}
timeout: {{ ternary $values.fetch.timeout $size.timeout (default false .fetch) }}
{{- if not .once }}
retryStrategy:
  limit: {{ $values.workflow.retries | int | quote }}
  retryPolicy: Always
  # Only llr's own 1 and 2 are final. A rebooted node gives 255, the executor 64, and an eviction can give 0.
  expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) not in [1, 2]
  backoff: {duration: 15s, factor: 2}
{{- end }}
{{- with $nodes.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $nodes.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .outputs }}
outputs:
  parameters:
    {{- range . }}
    {{- /* As an output of the workflow, the plan stays readable when Argo offloads the nodes. */}}
    - {name: {{ . }}, valueFrom: {path: /tmp/outputs/{{ . }}}{{ if eq . "plan" }}, globalName: plan{{ end }}}
    {{- end }}
{{- end }}
container:
  image: {{ $image | quote }}
  imagePullPolicy: {{ $values.image.pullPolicy }}
  workingDir: /tmp
  command: [llr]
  args:
    {{- range .args }}
    - {{ quote . }}
    {{- end }}
    {{- if .outputs }}
    - "--outputs=outputs"
    {{- end }}
  env:
    {{- range $name, $value := $env }}
    {{- if $value }}
    - {name: {{ $name }}, value: {{ quote $value }}}
    {{- end }}
    {{- end }}
    {{- if and .fetch $values.fetch.existingSecret }}
    - name: TNG_API_KEY
      valueFrom: {secretKeyRef: {name: {{ quote $values.fetch.existingSecret }}, key: TNG_API_KEY}}
    {{- end }}
    {{- range $values.pod.env }}
    - {{ toJson . }}
    {{- end }}
  {{- with $values.storage.existingSecret }}
  envFrom:
    - secretRef: {name: {{ quote . }}}
  {{- end }}
  resources: {{ toJson $resources }}
  volumeMounts:
    - {name: scratch, mountPath: /tmp}
    {{- range $values.pod.volumeMounts }}
    - {{ toJson . }}
    {{- end }}
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
{{- end }}

{{/*
Two templates for a pod whose timeout also ends its wait for a node. Takes name, and what "llr.pod" takes.

Argo never times out a pending pod whose own template has retries, so here a DAG around it has them. That DAG
sees no exit code and retries every failure, which suits only short pods.
*/}}
{{- define "llr.boundedPod" -}}
{{- $values := .root.Values -}}
- name: {{ .name }}
  retryStrategy:
    limit: {{ $values.workflow.retries | int | quote }}
    retryPolicy: Always
    backoff: {duration: 15s, factor: 2, maxDuration: {{ (ternary $values.gpu $values.cpu (default false .full)).timeout }}}
  {{- with .outputs }}
  outputs:
    parameters:
      {{- range . }}
      - {name: {{ . }}, valueFrom: {parameter: {{ printf `{{tasks.pod.outputs.parameters.%s}}` . | quote }}}}
      {{- end }}
  {{- end }}
  dag:
    tasks: [{name: pod, template: {{ .name }}-pod}]
- name: {{ .name }}-pod
  {{- include "llr.pod" (set . "once" true) | nindent 2 }}
{{- end }}
