# Prometheus, operator 0.60 or later. It does not stop while spec.paused is set.
# Read against github.com/prometheus-operator/prometheus-operator v0.93.0, not run.
# Stopping loses the data on emptyDir or ephemeral storage, or with whenScaled: Delete.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: prometheus
spec:
  group: monitoring.coreos.com
  version: v1
  kind: Prometheus
  field: [spec, replicas]
  stopped: >-
    self.status.?replicas.orValue(0) == 0 &&
    self.status.conditions.exists(c, c.type == "Available" &&
    c.observedGeneration == self.metadata.generation)
  ready: >-
    self.status.availableReplicas > 0 &&
    self.status.conditions.exists(c, c.type == "Available" && c.status == "True" &&
    c.observedGeneration == self.metadata.generation)
