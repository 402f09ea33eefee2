# Generated from deploy/helm/steadyroll by `make manifests`. See docs/install.md before you use it.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: steadyroll
  namespace: "steadyroll"
  labels:
    app.kubernetes.io/name: steadyroll
    app.kubernetes.io/instance: "steadyroll"
spec:
  maxUnavailable: 1
  # While Temporal is down no worker is ready, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: steadyroll
      app.kubernetes.io/instance: "steadyroll"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: steadyroll
  namespace: "steadyroll"
  labels:
    app.kubernetes.io/name: steadyroll
    app.kubernetes.io/instance: "steadyroll"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: steadyroll:steadyroll
  namespace: "steadyroll"
  labels:
    app.kubernetes.io/name: steadyroll
    app.kubernetes.io/instance: "steadyroll"
rules:
  # Watch and evict.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # Explain and report.
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: steadyroll:steadyroll
  namespace: "steadyroll"
  labels:
    app.kubernetes.io/name: steadyroll
    app.kubernetes.io/instance: "steadyroll"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: steadyroll:steadyroll
subjects:
  - kind: ServiceAccount
    name: steadyroll
    namespace: "steadyroll"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: steadyroll
  namespace: "steadyroll"
  labels:
    app.kubernetes.io/name: steadyroll
    app.kubernetes.io/instance: "steadyroll"
spec:
  replicas: 2
  # An old worker goes only once a new one is ready, so a wrong setting costs none.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: steadyroll
      app.kubernetes.io/instance: "steadyroll"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: steadyroll
        app.kubernetes.io/name: steadyroll
    spec:
      serviceAccountName: steadyroll
      # A Service called temporal would add TEMPORAL_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: "steadyroll:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - worker
            - "--task-queue=steadyroll"
            - "--listen=:9090"
            - "--log-format=json"
            - "--survey=steadyroll"
          env:
            - name: TEMPORAL_ADDRESS
              value: "temporal-frontend.temporal:7233"
            - name: TEMPORAL_NAMESPACE
              value: "default"
          ports:
            - {name: http, containerPort: 9090}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: steadyroll
              app.kubernetes.io/instance: "steadyroll"
