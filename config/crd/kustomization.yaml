resources:
  - driftguard.io_disasterconfigs.yaml
  - driftguard.io_disasterinstances.yaml
  - driftguard.io_disasteroperations.yaml
  - driftguard.io_memberclusters.yaml
  - driftguard.io_workloadkinds.yaml
