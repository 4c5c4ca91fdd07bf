image:
  repository: driftguard
  # The chart's appVersion if empty.
  tag: ""
  # Used in place of the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# Whose instances to guard: driftguard, or testudo beside an existing Testudo installation.
source: driftguard
testudo:
  # Fail refuses Testudo's operations while driftguard is down.
  failurePolicy: Ignore

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# More flags for the manager, such as --verbosity=2.
extraArgs: []

localMember:
  # Grants the manager a member's rights on the hub, for a MemberCluster with `local: true`.
  enabled: true

memberListener:
  # Where remote members call the manager. Setting it creates the Service
  # driftguard-members, and puts the URL's host in the certificate.
  # Without it they enforce by policy.
  url: ""
  service:
    type: LoadBalancer
    port: 443
    # Chosen by the cluster if 0.
    nodePort: 0
    annotations: {}
    loadBalancerSourceRanges: []
  # More names for the certificate, such as the next one during a move.
  certificate:
    dnsNames: []
    ipAddresses: []

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
