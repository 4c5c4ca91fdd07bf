# One sample a minute, from the replicas a and b. The spec extracts rules.yaml from the PrometheusRule.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a lock fires once for two replicas, outlasts Unknown and ends with the recovery
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 0 1x9 0x5}
      - {series: 'driftguard_instance_locked{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 0 1x9 0x5}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", status="True", reason="BothStandby"}', values: _ 1x2 stale}
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="calm"}', values: 0x20}
    alert_rule_test:
      - {alertname: DriftguardRoleDrift, eval_time: 1m, exp_alerts: []}
      - alertname: DriftguardRoleDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The clusters of shop contradict their recorded roles.", runbook_url: "docs/runbook.md#role-drift"}
      - alertname: DriftguardRoleDrift
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The clusters of shop contradict their recorded roles.", runbook_url: "docs/runbook.md#role-drift"}
      - {alertname: DriftguardRoleDrift, eval_time: 11m, exp_alerts: []}
  - name: a drift fires though no lock could be stored
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 0x9}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", status="True", reason="RoleReversed"}', values: 1x9}
    alert_rule_test:
      - {alertname: DriftguardRoleDrift, eval_time: 0m, exp_alerts: []}
      - alertname: DriftguardRoleDrift
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The clusters of shop contradict their recorded roles.", runbook_url: "docs/runbook.md#role-drift"}
  - name: Unknown fires across a change of reason, but not for an operation
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", status="Unknown", reason="CheckFailed"}', values: 1x2 stale}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", status="Unknown", reason="NoWorkloadObserved"}', values: _x3 1x9}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop", status="Unknown", reason="NoWorkloadObserved"}', values: _x3 1x9}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="moving", status="Unknown", reason="OperationInProgress"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftguardDriftUnknown, eval_time: 4m, exp_alerts: []}
      - alertname: DriftguardDriftUnknown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The drift of shop cannot be judged.", runbook_url: "docs/runbook.md#drift-is-unknown"}
  - name: two active sides fire only if they last
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", status="False", reason="BothActiveObserved"}', values: 1x20}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop", status="False", reason="BothActiveObserved"}', values: 1x20}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="brief", status="False", reason="BothActiveObserved"}', values: 1x9 stale}
      - {series: 'driftguard_instance_role_drift{namespace="hub", pod="a", dr_namespace="dr", dr_instance="calm", status="False", reason="ExpectedRoleMatched"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftguardBothActive, eval_time: 14m, exp_alerts: []}
      - alertname: DriftguardBothActive
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "shop is running in both clusters.", runbook_url: "docs/runbook.md#both-sides-are-running"}
  - name: not enforcing fires across a change of leader
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_enforcing{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", reason="NoRoute"}', values: 0x2 stale}
      - {series: 'driftguard_instance_enforcing{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop", reason="NoRoute"}', values: _x3 0x9}
      - {series: 'driftguard_instance_enforcing{namespace="hub", pod="a", dr_namespace="dr", dr_instance="calm", reason="ProbeSucceeded"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftguardNotEnforcing, eval_time: 4m, exp_alerts: []}
      - alertname: DriftguardNotEnforcing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "Writes to the workloads of shop may go unjudged.", runbook_url: "docs/runbook.md#not-enforcing"}
  - name: a hold fires until the resume
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_sync_held{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 1x17 0x5}
      - {series: 'driftguard_instance_sync_held{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 1x17 0x5}
    alert_rule_test:
      - {alertname: DriftguardSyncHeld, eval_time: 14m, exp_alerts: []}
      - alertname: DriftguardSyncHeld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "Sync of shop is held until a resume or a reprotect.", runbook_url: "docs/runbook.md#sync-is-held"}
      - {alertname: DriftguardSyncHeld, eval_time: 19m, exp_alerts: []}
  - name: a late sync fires until the next success, but not while held or without a window
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_last_sync_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 60x19 1200x9}
      - {series: 'driftguard_instance_last_sync_timestamp_seconds{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 60x19 1200x9}
      - {series: 'driftguard_instance_created_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 0x30}
      - {series: 'driftguard_instance_created_timestamp_seconds{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 0x30}
      - {series: 'driftguard_instance_sync_window_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 600x30}
      - {series: 'driftguard_instance_sync_window_seconds{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 600x30}
      - {series: 'driftguard_instance_last_sync_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="held"}', values: 60x30}
      - {series: 'driftguard_instance_sync_window_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="held"}', values: 600x30}
      - {series: 'driftguard_instance_sync_held{namespace="hub", pod="a", dr_namespace="dr", dr_instance="held"}', values: 1x30}
      - {series: 'driftguard_instance_last_sync_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="windowless"}', values: 60x30}
    alert_rule_test:
      - {alertname: DriftguardSyncLate, eval_time: 16m, exp_alerts: []}
      - alertname: DriftguardSyncLate
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The last good sync of shop is older than its window.", runbook_url: "docs/runbook.md#sync-is-late"}
      - {alertname: DriftguardSyncLate, eval_time: 21m, exp_alerts: []}
  - name: an instance that never synced gets one window from its creation
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_last_sync_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: _x10 0x30}
      - {series: 'driftguard_instance_created_timestamp_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: _x10 600x30}
      - {series: 'driftguard_instance_sync_window_seconds{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: _x10 600x30}
    alert_rule_test:
      - {alertname: DriftguardSyncLate, eval_time: 25m, exp_alerts: []}
      - alertname: DriftguardSyncLate
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The last good sync of shop is older than its window.", runbook_url: "docs/runbook.md#sync-is-late"}
  - name: a fence fires until it is cleared
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_fence_pending{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 1x7 0x5}
      - {series: 'driftguard_instance_fence_pending{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop"}', values: 1x7 0x5}
    alert_rule_test:
      - {alertname: DriftguardFencePending, eval_time: 4m, exp_alerts: []}
      - alertname: DriftguardFencePending
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "A cluster that shop was forced to leave may still be running.", runbook_url: "docs/runbook.md#a-fence-is-pending"}
      - {alertname: DriftguardFencePending, eval_time: 9m, exp_alerts: []}
  - name: a broken move fires, and another failure does not
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_state{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", state="Failed", reason="OperationFailed"}', values: 1x9}
      - {series: 'driftguard_instance_state{namespace="hub", pod="b", dr_namespace="dr", dr_instance="shop", state="Failed", reason="OperationFailed"}', values: 1x9}
      - {series: 'driftguard_instance_state{namespace="hub", pod="a", dr_namespace="dr", dr_instance="drifted", state="Failed", reason="RoleDriftDetected"}', values: 1x9}
    alert_rule_test:
      - {alertname: DriftguardOperationBroke, eval_time: 0m, exp_alerts: []}
      - alertname: DriftguardOperationBroke
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "A move of shop stopped halfway and needs a repair.", runbook_url: "docs/runbook.md#an-operation-broke"}
  - name: one replica's old certificate fires from 7 days before its end
    interval: 1m
    input_series:
      - {series: 'driftguard_certificate_expiry_timestamp_seconds{namespace="hub", pod="a", certificate="serving"}', values: 605400x40}
      - {series: 'driftguard_certificate_expiry_timestamp_seconds{namespace="hub", pod="b", certificate="serving"}', values: 7776000x40}
      - {series: 'driftguard_certificate_expiry_timestamp_seconds{namespace="hub", pod="a", certificate="ca"}', values: 7776000x40}
    alert_rule_test:
      - {alertname: DriftguardCertificateExpiring, eval_time: 25m, exp_alerts: []}
      - alertname: DriftguardCertificateExpiring
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, certificate: serving}
            exp_annotations: {summary: "The webhook's serving certificate has less than 7 days left.", runbook_url: "docs/runbook.md#a-certificate-is-expiring"}
  - name: no replica fires, and a change of leader does not
    interval: 1m
    input_series:
      - {series: 'driftguard_leader{pod="a"}', values: 1x2 stale}
      - {series: 'driftguard_leader{pod="b"}', values: 0x3 1x5 stale}
    alert_rule_test:
      - {alertname: DriftguardManagerDown, eval_time: 9m, exp_alerts: []}
      - {alertname: DriftguardManagerDown, eval_time: 14m, exp_alerts: []}
      - alertname: DriftguardManagerDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No driftguard replica is leading, or none can be scraped.", runbook_url: "docs/runbook.md#the-hub-is-down"}
  - name: replicas without a leader fire
    interval: 1m
    input_series:
      - {series: 'driftguard_leader{pod="a"}', values: 0x9}
      - {series: 'driftguard_leader{pod="b"}', values: 0x9}
    alert_rule_test:
      - {alertname: DriftguardManagerDown, eval_time: 4m, exp_alerts: []}
      - alertname: DriftguardManagerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No driftguard replica is leading, or none can be scraped.", runbook_url: "docs/runbook.md#the-hub-is-down"}
  - name: a drift under an override is planned work until the override ends, but a local override excuses nothing
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 1x20}
      - {series: 'driftguard_instance_override{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", kind="instance"}', values: 1x9 0x10}
      - {series: 'driftguard_instance_override{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", kind="local"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftguardRoleDrift, eval_time: 9m, exp_alerts: []}
      - alertname: DriftguardRoleDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "The clusters of shop contradict their recorded roles.", runbook_url: "docs/runbook.md#role-drift"}
  - name: not aligned fires, but not beside a drift or for a short while
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_aligned{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", reason="SecondaryRuns"}', values: 0x20}
      - {series: 'driftguard_instance_aligned{namespace="hub", pod="a", dr_namespace="dr", dr_instance="calm", reason="Aligned"}', values: 1x20}
      - {series: 'driftguard_instance_aligned{namespace="hub", pod="a", dr_namespace="dr", dr_instance="brief", reason="SecondaryRuns"}', values: 0x9 stale}
      - {series: 'driftguard_instance_aligned{namespace="hub", pod="a", dr_namespace="dr", dr_instance="drifted", reason="RoleDriftDetected"}', values: 0x20}
    alert_rule_test:
      - {alertname: DriftguardNotAligned, eval_time: 14m, exp_alerts: []}
      - alertname: DriftguardNotAligned
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "Some of shop runs, or can start pods, on its secondary.", runbook_url: "docs/runbook.md#not-aligned"}
  - name: not serving fires across a change of reason, but not for what was stopped on purpose, is locked or is overridden
    interval: 1m
    input_series:
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", reason="NotStarted"}', values: 0x4 stale}
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop", reason="NoReadyPod"}', values: _x5 0x15}
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="shop"}', values: 0x20}
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="calm", reason="Serving"}', values: 1x20}
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="idle", reason="PartlyStopped"}', values: 0x20}
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="drifted", reason="NothingRuns"}', values: 0x20}
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="drifted"}', values: 1x20}
      - {series: 'driftguard_instance_serving{namespace="hub", pod="a", dr_namespace="dr", dr_instance="planned", reason="NoReadyPod"}', values: 0x20}
      - {series: 'driftguard_instance_locked{namespace="hub", pod="a", dr_namespace="dr", dr_instance="planned"}', values: 0x20}
      - {series: 'driftguard_instance_override{namespace="hub", pod="a", dr_namespace="dr", dr_instance="planned", kind="instance"}', values: 1x20}
    alert_rule_test:
      - {alertname: DriftguardNotServing, eval_time: 9m, exp_alerts: []}
      - alertname: DriftguardNotServing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: hub, dr_namespace: dr, dr_instance: shop}
            exp_annotations: {summary: "Some of shop has no ready pod on its primary.", runbook_url: "docs/runbook.md#not-serving"}
