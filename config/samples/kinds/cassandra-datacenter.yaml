# Cassandra under cass-operator 1.21.1 or later (observedGeneration can lag before that).
# Read against github.com/k8ssandra/cass-operator v1.32.0, not run.
# The Stopped condition turns true before the pods are gone.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: cassandra-datacenter
spec:
  group: cassandra.datastax.com
  version: v1beta1
  kind: CassandraDatacenter
  field: [spec, stopped]
  stopValue: true
  stopped: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.conditions.exists(c, c.type == "Stopped" && c.status == "True")
  ready: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.conditions.exists(c, c.type == "Ready" && c.status == "True")
