# Both replicas report each instance, so every rule drops the labels of the pod. Reasons are
# dropped too, or a change of reason would restart the wait. Prefix runbook_url with the address
# of your copy of this repository.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: driftguard
  namespace: disaster-system
  labels: {app.kubernetes.io/name: driftguard}
spec:
  groups:
    - name: driftguard
      rules:
        # A lock outlasts an Unknown verdict, and so must the alert. An override marks planned work, and ends by itself.
        - alert: DriftguardRoleDrift
          expr: |-
            max by (namespace, dr_namespace, dr_instance) (driftguard_instance_locked == 1 or driftguard_instance_role_drift{status="True"})
            unless max by (namespace, dr_namespace, dr_instance) (driftguard_instance_override{kind="instance"}) == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "The clusters of {{ $labels.dr_instance }} contradict their recorded roles."
            runbook_url: docs/runbook.md#role-drift
        # People and autoscalers stop single workloads on purpose. A lock has its own alert.
        - alert: DriftguardNotServing
          expr: |-
            min by (namespace, dr_namespace, dr_instance) (driftguard_instance_serving{reason!="PartlyStopped"}) == 0
            unless max by (namespace, dr_namespace, dr_instance) (driftguard_instance_locked or driftguard_instance_override{kind="instance"}) == 1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "Some of {{ $labels.dr_instance }} has no ready pod on its primary."
            runbook_url: docs/runbook.md#not-serving
        # An operation has its own timeout, and ends in DriftguardOperationBroke if it breaks.
        - alert: DriftguardDriftUnknown
          expr: max by (namespace, dr_namespace, dr_instance) (driftguard_instance_role_drift{status="Unknown", reason!="OperationInProgress"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The drift of {{ $labels.dr_instance }} cannot be judged."
            runbook_url: docs/runbook.md#drift-is-unknown
        - alert: DriftguardBothActive
          expr: max by (namespace, dr_namespace, dr_instance) (driftguard_instance_role_drift{reason="BothActiveObserved"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.dr_instance }} is running in both clusters."
            runbook_url: docs/runbook.md#both-sides-are-running
        # A drift has its own alert.
        - alert: DriftguardNotAligned
          expr: min by (namespace, dr_namespace, dr_instance) (driftguard_instance_aligned{reason!="RoleDriftDetected"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Some of {{ $labels.dr_instance }} runs, or can start pods, on its secondary."
            runbook_url: docs/runbook.md#not-aligned
        - alert: DriftguardNotEnforcing
          expr: min by (namespace, dr_namespace, dr_instance) (driftguard_instance_enforcing) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Writes to the workloads of {{ $labels.dr_instance }} may go unjudged."
            runbook_url: docs/runbook.md#not-enforcing
        - alert: DriftguardSyncHeld
          expr: max by (namespace, dr_namespace, dr_instance) (driftguard_instance_sync_held) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Sync of {{ $labels.dr_instance }} is held until a resume or a reprotect."
            runbook_url: docs/runbook.md#sync-is-held
        # An instance that has never synced gets one window from its creation. A hold has its own alert.
        - alert: DriftguardSyncLate
          expr: |-
            time() - max by (namespace, dr_namespace, dr_instance) (
              driftguard_instance_last_sync_timestamp_seconds > 0 or driftguard_instance_created_timestamp_seconds
            )
            > max by (namespace, dr_namespace, dr_instance) (driftguard_instance_sync_window_seconds)
            unless max by (namespace, dr_namespace, dr_instance) (driftguard_instance_sync_held) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The last good sync of {{ $labels.dr_instance }} is older than its window."
            runbook_url: docs/runbook.md#sync-is-late
        - alert: DriftguardFencePending
          expr: max by (namespace, dr_namespace, dr_instance) (driftguard_instance_fence_pending) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "A cluster that {{ $labels.dr_instance }} was forced to leave may still be running."
            runbook_url: docs/runbook.md#a-fence-is-pending
        - alert: DriftguardOperationBroke
          expr: max by (namespace, dr_namespace, dr_instance) (driftguard_instance_state{reason="OperationFailed"})
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "A move of {{ $labels.dr_instance }} stopped halfway and needs a repair."
            runbook_url: docs/runbook.md#an-operation-broke
        - alert: DriftguardCertificateExpiring
          expr: min by (namespace, certificate) (driftguard_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The webhook's {{ $labels.certificate }} certificate has less than 7 days left."
            runbook_url: docs/runbook.md#a-certificate-is-expiring
        # This needs no job name, and also covers replicas that run but cannot elect a leader.
        - alert: DriftguardManagerDown
          expr: absent(driftguard_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No driftguard replica is leading, or none can be scraped."
            runbook_url: docs/runbook.md#the-hub-is-down
