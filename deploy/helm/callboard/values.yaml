# Built from deploy/Dockerfile, and pushed to a registry of yours. Required.
image: ""
imagePullSecrets: []

# The model of a run that names none, as PROVIDER/MODEL. Required.
model: ""

# Secrets are only ever named here. Create them first.
secrets:
  # Holds `token`, which opens the API, and `nats-password`.
  own: callboard
  # Its entries, such as OPENAI_API_KEY, become the workers' variables. The servers never see them.
  keys: callboard-keys

# Where traces go, such as http://jaeger:4318. Empty for nowhere.
otlpEndpoint: ""

# For every callboard container, as in a pod's specification.
env: []
volumes: []
volumeMounts: []

# How long a pod that is told to stop goes on with its calls. What is then left goes to others.
graceSeconds: 120

serve:
  # Each takes over the runs of one that is lost.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}

# What every group of workers has unless it says otherwise.
workerDefaults:
  replicas: 1
  concurrency: 16
  # Whether a project's set-up command may use the network.
  allowInstall: false
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    # A sandboxed command may use 4 GiB.
    limits: {memory: 6Gi}

# A Deployment for each group. `roles` and `except` take names or profiles; a group with neither serves every role.
workers:
  general:
    except: [Engineer]
  engineer:
    roles: [Engineer]
    concurrency: 4
    # Used where `keda.prometheus` is set.
    autoscale: {min: 1, max: 16}

keda:
  # The Prometheus that scrapes these pods, such as http://prometheus.monitoring:9090. Setting it needs KEDA.
  prometheus: ""

nats:
  # An existing server or cluster, with JetStream. Empty for a cluster of three that is part of this release.
  url: ""
  user: callboard
  # How many servers hold each journal. Use 1 for an existing server that stands alone.
  journalReplicas: 3
  image: nats:2.14.5-alpine
  storage: 10Gi
  storageClassName: null
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
