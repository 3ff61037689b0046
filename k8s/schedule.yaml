# Written by `make manifests` from the chart and k8s/values.yaml.
---
# Source: galaxy-llr/templates/schedule.yaml
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: galaxy-llr-discover
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
spec:
  schedules: ["0 3 * * *"]
  timezone: "Etc/UTC"
  suspend: false
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  workflowSpec:
    workflowTemplateRef: {name: galaxy-llr-discover}
---
# Source: galaxy-llr/templates/schedule.yaml
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: galaxy-llr-discover
  labels:
    app.kubernetes.io/name: galaxy-llr
    app.kubernetes.io/instance: "galaxy-llr"
# It has no exit handler or probe, which would cost an idle run a second pod.
spec:
  entrypoint: releases
  arguments:
    parameters:
      - {name: releases, value: "s3://my-bucket/releases"}
      - {name: reference, value: "s3://my-bucket/sdss/reference"}
      - {name: out, value: "s3://my-bucket/leaderboard"}
  serviceAccountName: "galaxy-llr"
  parallelism: 32
  activeDeadlineSeconds: 1209600
  ttlStrategy:
    secondsAfterSuccess: 86400
    secondsAfterFailure: 604800
  podGC: {strategy: OnPodSuccess, deleteDelayDuration: 10m}
  synchronization:
    mutexes:
      - name: "galaxy-llr:{{workflow.parameters.out}}"
  podMetadata:
    labels: {"app.kubernetes.io/instance":"galaxy-llr","app.kubernetes.io/name":"galaxy-llr"}
  securityContext: {"fsGroup":10001,"runAsGroup":10001,"runAsNonRoot":true,"runAsUser":10001,"seccompProfile":{"type":"RuntimeDefault"}}
  podSpecPatch: |
    terminationGracePeriodSeconds: 120
    initContainers:
      - name: init
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    containers:
      - name: wait
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {"emptyDir":{},"name":"scratch"}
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
            withParam: "{{tasks.discover.outputs.parameters.releases}}"
            arguments:
              parameters:
                - {name: study, value: "{{item.study}}"}
                - {name: out, value: "{{item.out}}"}
                - {name: pods, value: "{{item.pods}}"}
                - {name: reference, value: "{{item.reference}}"}
          # With no release to score, evaluate is Skipped and this does not run.
          - name: publish
            depends: evaluate.Succeeded || evaluate.Failed || evaluate.Errored
            template: publish
    - name: discover
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        backoff: {duration: 15s, factor: 2, maxDuration: 6h}
      outputs:
        parameters:
          - {name: releases, valueFrom: {parameter: "{{tasks.pod.outputs.parameters.releases}}"}}
      dag:
        tasks: [{name: pod, template: discover-pod}]
    - name: discover-pod
      timeout: 6h
      outputs:
        parameters:
          - {name: releases, valueFrom: {path: /tmp/outputs/releases}}
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "discover"
          - "{{workflow.parameters.releases}}"
          - "--reference={{workflow.parameters.reference}}"
          - "--out={{workflow.parameters.out}}"
          - "--pods=256"
          - "--outputs=outputs"
        env:
          - {name: LLR_LOG_FORMAT, value: "json"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"8Gi"},"requests":{"cpu":"1","ephemeral-storage":"1Gi","memory":"2Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
    - name: publish
      timeout: 6h
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        # Only llr's own 1 and 2 are final. A rebooted node gives 255, the executor 64, and an eviction can give 0.
        expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) not in [1, 2]
        backoff: {duration: 15s, factor: 2}
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "step"
          - "publish"
          - "{{workflow.parameters.releases}}"
          - "--reference={{workflow.parameters.reference}}"
          - "--out={{workflow.parameters.out}}"
        env:
          - {name: LLR_LOG_FORMAT, value: "json"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"8Gi"},"requests":{"cpu":"1","ephemeral-storage":"1Gi","memory":"2Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
    - name: pipeline
      inputs:
        parameters:
          - name: study
          - name: out
          - {name: reference, default: ""}
          - {name: data-root, default: ""}
          - {name: replace-reference, default: "false"}
          - {name: check, default: "true"}
          - {name: pods, default: "256"}
      dag:
        tasks:
          - name: select
            template: select
            arguments:
              parameters:
                - {name: study, value: "{{inputs.parameters.study}}"}
                - {name: out, value: "{{inputs.parameters.out}}"}
                - {name: reference, value: "{{inputs.parameters.reference}}"}
                - {name: data-root, value: "{{inputs.parameters.data-root}}"}
                - {name: replace-reference, value: "{{inputs.parameters.replace-reference}}"}
                - {name: check, value: "{{inputs.parameters.check}}"}
                - {name: pods, value: "{{inputs.parameters.pods}}"}
          - name: sky
            depends: select
            template: task
            withParam: "{{tasks.select.outputs.parameters.sky}}"
            arguments:
              parameters:
                - {name: step, value: sky}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: prepare-observed
            depends: sky
            template: task
            withParam: "{{tasks.select.outputs.parameters.prepare-observed}}"
            arguments:
              parameters:
                - {name: step, value: prepare-observed}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: calibrate
            depends: prepare-observed
            template: task
            withParam: "{{tasks.select.outputs.parameters.calibrate}}"
            arguments:
              parameters:
                - {name: step, value: calibrate}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: prepare-simulations
            depends: calibrate
            template: task
            withParam: "{{tasks.select.outputs.parameters.prepare-simulations}}"
            arguments:
              parameters:
                - {name: step, value: prepare-simulations}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: train
            depends: calibrate
            template: task
            withParam: "{{tasks.select.outputs.parameters.train}}"
            arguments:
              parameters:
                - {name: step, value: train}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: train-full
            depends: calibrate
            template: full-tasks
            arguments:
              parameters:
                - {name: step, value: train}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: tasks, value: "{{tasks.select.outputs.parameters.train-full}}"}
                - {name: any, value: "{{tasks.select.outputs.parameters.train-full-any}}"}
          - name: score
            depends: train && train-full && prepare-simulations
            template: task
            withParam: "{{tasks.select.outputs.parameters.score}}"
            arguments:
              parameters:
                - {name: step, value: score}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: score-full
            depends: train && train-full && prepare-simulations
            template: full-tasks
            arguments:
              parameters:
                - {name: step, value: score}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: tasks, value: "{{tasks.select.outputs.parameters.score-full}}"}
                - {name: any, value: "{{tasks.select.outputs.parameters.score-full-any}}"}
          - name: reference
            depends: score && score-full
            template: task
            withParam: "{{tasks.select.outputs.parameters.reference}}"
            arguments:
              parameters:
                - {name: step, value: reference}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: compare
            depends: reference
            template: task
            withParam: "{{tasks.select.outputs.parameters.compare}}"
            arguments:
              parameters:
                - {name: step, value: compare}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
          - name: report
            depends: compare
            template: task
            withParam: "{{tasks.select.outputs.parameters.report}}"
            arguments:
              parameters:
                - {name: step, value: report}
                - {name: plan, value: "{{tasks.select.outputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
    - name: full-tasks
      parallelism: 6
      inputs:
        parameters: [{name: step}, {name: plan}, {name: tasks}, {name: any}]
      dag:
        tasks:
          - name: probe
            template: full-probe
            when: "{{inputs.parameters.any}} == true"
          - name: task
            depends: probe
            template: full-task
            withParam: "{{inputs.parameters.tasks}}"
            arguments:
              parameters:
                - {name: step, value: "{{inputs.parameters.step}}"}
                - {name: plan, value: "{{inputs.parameters.plan}}"}
                - {name: task, value: "{{item}}"}
    - name: full-probe
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        backoff: {duration: 15s, factor: 2, maxDuration: 48h}
      dag:
        tasks: [{name: pod, template: full-probe-pod}]
    - name: full-probe-pod
      timeout: 48h
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "--help"
        env:
          - {name: LLR_LOG_FORMAT, value: "json"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"24Gi"},"requests":{"cpu":"3","ephemeral-storage":"8Gi","memory":"12Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
    - name: select
      inputs:
        parameters: [{name: study}, {name: out}, {name: reference}, {name: data-root}, {name: replace-reference}, {name: check}, {name: pods}]
      timeout: 6h
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        # Only llr's own 1 and 2 are final. A rebooted node gives 255, the executor 64, and an eviction can give 0.
        expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) not in [1, 2]
        backoff: {duration: 15s, factor: 2}
      outputs:
        parameters:
          - {name: plan, valueFrom: {path: /tmp/outputs/plan}, globalName: plan}
          - {name: sky, valueFrom: {path: /tmp/outputs/sky}}
          - {name: prepare-observed, valueFrom: {path: /tmp/outputs/prepare-observed}}
          - {name: calibrate, valueFrom: {path: /tmp/outputs/calibrate}}
          - {name: prepare-simulations, valueFrom: {path: /tmp/outputs/prepare-simulations}}
          - {name: train, valueFrom: {path: /tmp/outputs/train}}
          - {name: train-full, valueFrom: {path: /tmp/outputs/train-full}}
          - {name: train-full-any, valueFrom: {path: /tmp/outputs/train-full-any}}
          - {name: score, valueFrom: {path: /tmp/outputs/score}}
          - {name: score-full, valueFrom: {path: /tmp/outputs/score-full}}
          - {name: score-full-any, valueFrom: {path: /tmp/outputs/score-full-any}}
          - {name: reference, valueFrom: {path: /tmp/outputs/reference}}
          - {name: compare, valueFrom: {path: /tmp/outputs/compare}}
          - {name: report, valueFrom: {path: /tmp/outputs/report}}
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "step"
          - "select"
          - "{{inputs.parameters.study}}"
          - "--out={{inputs.parameters.out}}"
          - "--reference={{inputs.parameters.reference}}"
          - "--data-root={{inputs.parameters.data-root}}"
          - "--pods={{inputs.parameters.pods}}"
          - "--outputs=outputs"
        env:
          - {name: LLR_CHECK, value: "{{inputs.parameters.check}}"}
          - {name: LLR_LOG_FORMAT, value: "json"}
          - {name: LLR_REPLACE_REFERENCE, value: "{{inputs.parameters.replace-reference}}"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"8Gi"},"requests":{"cpu":"1","ephemeral-storage":"1Gi","memory":"2Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
    - name: task
      inputs:
        parameters: [{name: step}, {name: plan}, {name: task}]
      metadata:
        labels: {galaxy-llr/step: "{{inputs.parameters.step}}"}
      timeout: 6h
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        # Only llr's own 1 and 2 are final. A rebooted node gives 255, the executor 64, and an eviction can give 0.
        expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) not in [1, 2]
        backoff: {duration: 15s, factor: 2}
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "step"
          - "{{inputs.parameters.step}}"
          - "--plan={{inputs.parameters.plan}}"
          - "--task={{inputs.parameters.task}}"
        env:
          - {name: LLR_LOG_FORMAT, value: "json"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"8Gi"},"requests":{"cpu":"1","ephemeral-storage":"1Gi","memory":"2Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
    - name: full-task
      inputs:
        parameters: [{name: step}, {name: plan}, {name: task}]
      metadata:
        labels: {galaxy-llr/step: "{{inputs.parameters.step}}"}
      timeout: 48h
      retryStrategy:
        limit: "5"
        retryPolicy: Always
        # Only llr's own 1 and 2 are final. A rebooted node gives 255, the executor 64, and an eviction can give 0.
        expression: lastRetry.status == "Error" || asInt(lastRetry.exitCode) not in [1, 2]
        backoff: {duration: 15s, factor: 2}
      container:
        image: "registry.example.org/galaxy-llr:0.1.0"
        imagePullPolicy: IfNotPresent
        workingDir: /tmp
        command: [llr]
        args:
          - "step"
          - "{{inputs.parameters.step}}"
          - "--plan={{inputs.parameters.plan}}"
          - "--task={{inputs.parameters.task}}"
        env:
          - {name: LLR_LOG_FORMAT, value: "json"}
        envFrom:
          - secretRef: {name: "galaxy-llr-bucket"}
        resources: {"limits":{"memory":"24Gi"},"requests":{"cpu":"3","ephemeral-storage":"8Gi","memory":"12Gi"}}
        volumeMounts:
          - {name: scratch, mountPath: /tmp}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
