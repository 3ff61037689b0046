image:
  # Where `make push` put the images.
  repository: galaxy-llr
  # Empty for the chart's appVersion. Pods with GPUs use this tag followed by -cuda.
  tag: ""
  # When a node pulls the image: Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
  # Names of Secrets with the registry's credentials.
  pullSecrets: []

storage:
  # A Secret whose keys become environment variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  # Leave it empty with workload identity.
  existingSecret: ""
  # The URL of an S3 service other than Amazon's.
  endpoint: ""
  # The bucket's region, where the service needs one.
  region: ""

# The pod that `llr submit --fetch` adds. In all else it is one of `cpu`.
fetch:
  # A Secret with the key TNG_API_KEY, which no other pod is given. SDSS needs none.
  existingSecret: ""
  # How long one attempt may take. The next keeps the finished files.
  timeout: 48h

serviceAccount:
  # False to use an account that exists already. It is given the executor's role either way.
  create: true
  # Empty for the release's name.
  name: ""
  # For workload identity.
  annotations: {}

# Who may run `llr submit`, as subjects of a RoleBinding:
#   - {kind: Group, name: astronomers}
submitters: []

# Every pod but those of `gpu`. Each works on one thread.
cpu:
  # The requests and limits of one pod. A network takes up to 1.4 GB; `compare` 1.5 GB for a million scores.
  resources:
    requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 1Gi}
    limits: {memory: 8Gi}
  # Labels that a node must have.
  nodeSelector: {}
  # Taints that a node may have.
  tolerations: []
  # How long one attempt may take, and how long a workflow waits for its first pod to start.
  timeout: 6h

# The pods that train and score networks of `size: full`.
gpu:
  # GPUs for each pod. With 0, these pods use the CPU image and the nodes of `cpu`.
  count: 0
  # The name under which nodes offer their GPUs.
  resourceName: nvidia.com/gpu
  # The most of these pods that one study or release runs at once.
  parallelism: 6
  # The requests and limits of one pod, apart from its GPUs.
  resources:
    requests: {cpu: "3", memory: 12Gi, ephemeral-storage: 8Gi}
    limits: {memory: 24Gi}
  # Labels that a node must have.
  nodeSelector: {}
  # Taints that a node may have.
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  # How long one attempt may take, and how long a step waits for its first pod to start.
  # The next attempt continues from the checkpoint.
  timeout: 48h

workflow:
  # The most pods that one workflow runs at once.
  parallelism: 32
  # The most pods that share the tasks of one step. Above 256, have Argo offload node status to a database.
  podsPerStep: 256
  # Further attempts after a preemption, a timeout or a storage failure. A task with bad input gets none.
  retries: 5
  # When a whole workflow is stopped: 14 days.
  deadlineSeconds: 1209600
  # When a workflow that succeeded is deleted: a day. Results in the bucket stay.
  keepSucceededSeconds: 86400
  # When a workflow that failed is deleted, with its failed pods and their logs: a week.
  keepFailedSeconds: 604800
  # Give Argo's `init` and `wait` containers what the restricted Pod Security profile demands.
  # Set it to false if the controller runs init-less pods, which have neither.
  restrictExecutor: true

# Scores new releases against a saved reference, and keeps a leaderboard.
schedule:
  # Install the CronWorkflow. It needs the three locations below.
  enabled: false
  # The prefix that holds a folder for each release.
  releases: ""
  # The `reference` folder of a finished study, or a file from `llr pack`.
  reference: ""
  # Where the leaderboard and each release's results go.
  out: ""
  # When to look, in cron's five fields.
  cron: 0 3 * * *
  # The IANA time zone of `cron`.
  timezone: Etc/UTC
  # Keep it installed, but start nothing.
  suspend: false

metrics:
  # The URL of a Pushgateway. Empty for no metrics.
  pushgateway: ""
  rules:
    # Install the alerts as a PrometheusRule, which needs the Prometheus Operator.
    enabled: false
    # Labels by which your Prometheus selects rules.
    labels: {}
  dashboard:
    # Install the dashboard as a ConfigMap, for Grafana's sidecar.
    enabled: false
    # Labels by which the sidecar selects dashboards.
    labels: {grafana_dashboard: "1"}

# Added to every pod.
pod:
  # Labels, such as the one that Azure's workload identity needs.
  labels: {}
  # Annotations, such as one that keeps a service mesh's sidecar out.
  annotations: {}
  # Environment variables, as in a container.
  env: []
  # Volumes, as in a pod: a private CA, or a shared file system with the images.
  volumes: []
  # Where to mount them. `llr submit` accepts paths under these.
  volumeMounts: []
  # The source of the volume at /tmp, where training keeps 4 kB a galaxy. Empty for the node's disk, of which
  # `ephemeral-storage` reserves a part. For a disk of its own: {ephemeral: {volumeClaimTemplate: …}}
  scratch: {}
  # How long a pod has to end when it is evicted. Training saves a checkpoint in about 30 seconds.
  terminationGracePeriodSeconds: 120
  # A null runAsUser, runAsGroup and fsGroup let OpenShift choose them.
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
