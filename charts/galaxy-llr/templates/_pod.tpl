{{/*
The part of an Argo template that makes it a pod running `llr`.
Takes root, args, and optionally full (a pod of the `gpu` pool), env, outputs (names of parameters) and
fetch (the pod that downloads).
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
retryStrategy:
  limit: {{ $values.workflow.retries | int | quote }}
  retryPolicy: Always
  # A deleted pod, one that never started, a temporary failure, SIGKILL and SIGTERM.
  expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) in [-1, 75, 137, 143]
  backoff: {duration: 15s, factor: 2}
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
    - {name: {{ . }}, valueFrom: {path: /tmp/outputs/{{ . }}}}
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
