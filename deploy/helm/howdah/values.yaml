# Required. Build it from deploy/Dockerfile.
image: ""
imagePullSecrets: []

database:
  # Required. A Secret whose key holds postgres://USER:PASSWORD@HOST/DATABASE.
  secret: ""
  key: url

# A Secret with `secret`, `ca.pem` and `ca.key`. By default the chart makes one, and keeps it when it is uninstalled.
keysSecret: ""

# Where jobs' staged files are kept, such as s3://bucket/staging. By default, in the database.
staging: ""

tracker:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { memory: 2Gi }
  env: []
  envFrom: []
  annotations: {}
  nodeSelector: {}
  tolerations: []
  serviceAccountAnnotations: {}

service:
  type: ClusterIP
  port: 8470
  annotations: {}

# The settings of the pool `workers`. Its image is the one above, unless it names its own.
workers:
  maxWorkers: 10
  cpus: 2
  memory: 4G

# The rest of the trackers' settings file, which they read again when it changes.
settings:
  queues:
    default: { weight: 1 }
