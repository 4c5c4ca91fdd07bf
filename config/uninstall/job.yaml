apiVersion: batch/v1
kind: Job
metadata:
  name: driftguard-uninstall
  namespace: disaster-system
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 270
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      # Not the manager's label, or the Job would wait for its own pod to go.
      labels: {app.kubernetes.io/name: driftguard-uninstall}
    spec:
      serviceAccountName: driftguard-uninstall
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: uninstall
          image: driftguard:dev
          args:
            - uninstall
            - --namespace=disaster-system
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
