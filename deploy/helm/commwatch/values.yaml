# docs/kubernetes.md explains how these go together.

image:
  # Build deploy/image/Containerfile and push it where the nodes can pull it.
  repository: commwatch
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for the agents and aggregators. A joined pod uses its own.
  pullSecrets: []

# What the objects' names begin with. The default is made from the release's name.
fullnameOverride: ""

# Aggregators. Each holds whole jobs, on a volume of its own. Raise it at any time.
replicas: 1

# Listen on IPv6 too. It is off because some GPU nodes' kernels have none.
ipv6: false

# No TLS and no tokens: whoever reaches an aggregator may do anything.
insecure: false

tls:
  # A Secret with tls.crt, tls.key and ca.crt for the aggregators. Otherwise one is generated.
  existingSecret: ""
  # The same for the agents' /metrics.
  existingAgentSecret: ""
  # More DNS names for the generated certificate, such as a load balancer's.
  extraNames: []

auth:
  # A Secret with the tokens ingest, read, admin and agent-metrics. Otherwise one is generated.
  existingSecret: ""
  # More lines for the access file, such as "token ci read sha256:HEX".
  extraAccess: []

aggregator:
  storage:
    # Kubernetes does not let an upgrade change these.
    size: 100Gi
    className: ""
  # More flags by name, such as {raw-age: 7d, log-format: json}.
  flags: {}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 8Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

service:
  type: ClusterIP
  annotations: {}

agent:
  # Without it nothing in the chart uses the host, and every joined pod gets a sidecar.
  enabled: true
  # Folders on each node. The rings belong on a tmpfs. The spool outlives the agent's pod.
  ringsPath: /run/commwatch/rings
  spoolPath: /var/lib/commwatch/spool
  # Lets the agent tell a stopped or blocked rank from a running one.
  hostPID: true
  flags: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  # Every taint: vendors and clouds each taint GPU nodes in their own way, and a node that is
  # being drained for a fault still has ranks to watch.
  tolerations:
    - operator: Exists
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

join:
  # The admission policy that joins labelled pods: true, false, or auto for "if the cluster can".
  policy: auto
  # Namespaces whose pods get a sidecar agent. Each gets a Secret with an ingest-only token.
  sidecarNamespaces: []
  # Requests equal limits, so that a pod stays in the class Guaranteed.
  initResources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {cpu: 100m, memory: 64Mi}
  sidecarResources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {cpu: 250m, memory: 256Mi}
  sidecarFlags:
    # It lies in memory, within the limit above.
    spool-size: 64MiB

# The user and group of all our containers.
user: 7460

networkPolicy:
  enabled: true
  # Peers that may query the aggregators, besides agents, joined pods and `monitors`.
  clients: []
  # Peers that may reach /metrics.
  monitors:
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/name: prometheus}

# These two need the Prometheus Operator. The labels are those by which your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  # Where people reach an aggregator's port 7461, for the links in alerts.
  url: ""
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
