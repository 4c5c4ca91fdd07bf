# Crunchy Postgres. Ready means that one instance is; the primary starts first.
# Read against github.com/CrunchyData/postgres-operator v6.0.3, not run.
# The stop needs a known primary: a new cluster starts its pods even with shutdown set.
apiVersion: driftguard.io/v1
kind: WorkloadKind
metadata:
  name: crunchy-postgres
spec:
  group: postgres-operator.crunchydata.com
  version: v1beta1
  kind: PostgresCluster
  field: [spec, shutdown]
  stopValue: true
  stopped: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.?instances.orValue([]).all(i, i.?replicas.orValue(0) == 0)
  ready: >-
    self.status.observedGeneration == self.metadata.generation &&
    self.status.instances.exists(i, i.?readyReplicas.orValue(0) > 0)
