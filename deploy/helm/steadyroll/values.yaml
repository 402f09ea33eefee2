# No image is published. This is the tag of the build in docs/install.md: push it, and give its name here.
image: steadyroll:0.2.0
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required, and one for each cluster: two clusters on one queue would take each other's rollouts.
taskQueue: ""

temporal:
  # Required. HOST:PORT.
  address: ""
  namespace: default
  # An API key, as for Temporal Cloud. It turns TLS on.
  apiKeySecret: {name: "", key: api-key}
  tls:
    # Each of the values below turns it on too.
    enabled: false
    serverName: ""
    # The authority of the server's certificate, if it is a private one.
    caSecret: {name: "", key: ca.crt}
    # For mTLS: the name of a Secret with tls.crt and tls.key.
    clientSecret: ""

# Where it may roll, beside the release's own namespace. They must exist.
namespaces: []
# Where it starts rollouts by itself for what is labelled steadyroll/auto: its own namespace, or any of the above.
watch: []
# The task queues on which a workflow action may start its child workflow.
hookTaskQueues: []

# It may always watch, evict and report. docs/security.md says what each of these grants.
rights:
  # removal: delete
  deletePods: false
  # Take over RollingUpdate sets, and write images.
  patchSets: false
  # Advance status.currentRevision at the end.
  advanceRevision: false
  # undo, and onStall: rollback.
  rollback: false
  # Try each replacement as a dry run, and create the pods that OrderedReady blocks behind a pod in maintenance.
  createPods: false
  # WorkerDeploymentRollout.
  workerDeployments: false
  # Read the VMCluster, VLCluster or VTCluster that owns a set.
  victoriaMetrics: false
  # http actions in checks, leader and hooks.
  httpActions: false
  # exec actions. The worker can then run any command in any pod of its namespaces.
  execActions: false
  # For zoneLabel, where pods do not carry the label themselves. The only permission that is cluster-wide.
  readNodes: false

# Where gates are read.
prometheus:
  url: ""
  tokenSecret: {name: "", key: token}
  # These show in the pod's arguments, so they are for such things as X-Scope-OrgID.
  headers: {}
  # For headers that are credentials: the name of a Secret, each key of which is a header.
  headersSecret: ""
  # For an https url. These mean what they mean under temporal.tls.
  tls:
    serverName: ""
    caSecret: {name: "", key: ca.crt}
    clientSecret: ""

# Where a rollout says that it needs a person, or has closed. See docs/notifications.md.
notifications:
  # A Secret whose key holds one address on each line.
  secret: {name: "", key: addresses}
  # Only these, such as [stalled, blocked=10m, failed]. By default, all.
  topics: []

# Both need the Prometheus Operator's resources.
monitoring:
  podMonitor: false
  alerts: false
  # For both, so that your Prometheus selects them.
  labels: {}
  # Where the people who are paged can read docs/runbook.md.
  runbookUrl: docs/runbook.md
  blockedFor: 30m
  takenOverFor: 15m

replicas: 2
port: 9090
logFormat: json
# From the idle and the busy worker in docs/performance.md. A CPU limit would delay heartbeats, so there is none.
resources:
  requests: {cpu: 50m, memory: 160Mi}
  limits: {memory: 512Mi}

# Added to the worker's own, as they are written in a pod. extraEnv is for such things as HTTPS_PROXY and
# STEADYROLL_CODEC; take a credential from a Secret, with valueFrom.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
