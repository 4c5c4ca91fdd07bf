# RabbitMQ, operator 2.16 or later. It restarts only at the replica count it had before.
# Read against github.com/rabbitmq/cluster-operator v2.22.3, not run.
# stopped leaves out observedGeneration, which can stall at zero replicas.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: rabbitmq
spec:
  group: rabbitmq.com
  version: v1beta1
  kind: RabbitmqCluster
  field: [spec, replicas]
  stopped: >-
    self.status.conditions.exists(c, c.type == "AllReplicasReady" &&
    c.?reason.orValue("") == "ScaledToZero")
  ready: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.conditions.exists(c, c.type == "AllReplicasReady" && c.status == "True")
