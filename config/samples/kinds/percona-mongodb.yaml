# Percona Server for MongoDB, operator 1.9 or later.
# Read against github.com/percona/percona-server-mongodb-operator v1.22.0, not run.
# A running backup delays the stop, and state "error" does not count as stopped.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: percona-mongodb
spec:
  group: psmdb.percona.com
  version: v1
  kind: PerconaServerMongoDB
  field: [spec, pause]
  stopValue: true
  stopped: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.state == "paused"
  ready: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.state == "ready"
