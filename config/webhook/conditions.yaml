# What is always admitted never leaves the API server, so it works with the webhook down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: driftguard-hub
  annotations:
    cert-manager.io/inject-ca-from: disaster-system/driftguard-webhook
webhooks:
  - name: operations.driftguard.io
    matchConditions:
      - name: not-cleanup-or-pruning
        expression: >-
          !(object == null && request.userInfo.username in [
          "system:serviceaccount:disaster-system:driftguard",
          "system:serviceaccount:kube-system:generic-garbage-collector",
          "system:serviceaccount:kube-system:namespace-controller",
          "system:kube-controller-manager"])
      - name: not-a-rehearsal
        expression: >-
          object == null || !request.?dryRun.orValue(false) || !("driftguard.io/rehearse" in object.metadata.?annotations.orValue({}))
  # The plugin's questions about a move. They are dry runs, and the answer is always a refusal.
  - name: rehearsals.driftguard.io
    matchConditions:
      - name: a-rehearsal
        expression: >-
          request.?dryRun.orValue(false) && "driftguard.io/rehearse" in object.metadata.?annotations.orValue({})
  - name: instances.driftguard.io
    matchConditions:
      - name: changes-spec-or-override-or-deletes-in-mid-move
        expression: >-
          object == null ? oldObject.?status.?fsmState.orValue("") in ["FailingOver", "FailingBack"] :
          oldObject == null || object.spec != oldObject.spec ||
          ["driftguard.io/override-until", "driftguard.io/override-reason"].exists(k,
          object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
      - name: not-cleanup
        expression: >-
          !(object == null && request.userInfo.username in [
          "system:serviceaccount:kube-system:generic-garbage-collector",
          "system:serviceaccount:kube-system:namespace-controller",
          "system:kube-controller-manager"])
  # Any other deletion gets at most a warning, so it fails open.
  - name: deleted-instances.driftguard.io
    matchConditions:
      - name: not-in-mid-move
        expression: >-
          !(oldObject.?status.?fsmState.orValue("") in ["FailingOver", "FailingBack"])
  - name: kinds.driftguard.io
    matchConditions:
      - name: creates-deletes-or-changes-spec
        expression: object == null || oldObject == null || object.spec != oldObject.spec
  - name: status.driftguard.io
    matchConditions:
      - name: not-driftguard
        expression: request.userInfo.username != "system:serviceaccount:disaster-system:driftguard"
  - name: sync-jobs.driftguard.io
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: disaster-system}
    matchConditions:
      - name: of-a-cronjob
        expression: object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "CronJob")
