# Percona XtraDB Cluster, operator 1.9 or later.
# Read against github.com/percona/percona-xtradb-cluster-operator v1.19.0, not run.
# A cluster in state "error" does not count as stopped, even with no pods left.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: percona-xtradb
spec:
  group: pxc.percona.com
  version: v1
  kind: PerconaXtraDBCluster
  field: [spec, pause]
  stopValue: true
  stopped: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.state == "paused"
  ready: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.state == "ready"
