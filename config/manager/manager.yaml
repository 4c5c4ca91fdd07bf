apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftguard
  namespace: disaster-system
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: driftguard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: driftguard}
    spec:
      serviceAccountName: driftguard
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: driftguard}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: driftguard}
      containers:
        - name: manager
          image: driftguard:dev
          args:
            - --namespace=disaster-system
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: members, containerPort: 9444}
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/driftguard/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: driftguard-webhook-tls}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftguard
  namespace: disaster-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: driftguard}
