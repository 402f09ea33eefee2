# PostgreSQL with Patroni, which keeps its state in ConfigMaps. See docs/recipes.md for the image and the Secret.
apiVersion: v1
kind: Service
metadata:
  name: patroni
spec:
  clusterIP: None
  selector: {app: patroni}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: v1
kind: Service
metadata:
  name: patroni-primary
spec:
  selector: {app: patroni, role: master}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: patroni
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: patroni
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create, get, list, patch, update, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: patroni
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patroni}
subjects:
  - {kind: ServiceAccount, name: patroni}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: patroni
data:
  patroni.yaml: |
    scope: patroni
    kubernetes:
      labels: {app: patroni}
    bootstrap:
      dcs:
        synchronous_mode: true
        postgresql: {use_pg_rewind: true}
      initdb: [data-checksums, {encoding: UTF8}]
    restapi:
      listen: 0.0.0.0:8008
    postgresql:
      listen: 0.0.0.0:5432
      bin_dir: /usr/lib/postgresql/15/bin
      data_dir: /data/postgres
      pgpass: /tmp/pgpass
      parameters: {unix_socket_directories: /tmp}
      authentication:
        superuser: {username: postgres}
        replication: {username: replicator}
      pg_hba:
        - local all all peer
        - host all all all scram-sha-256
        - host replication replicator all scram-sha-256
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: patroni
  annotations:
    steadyroll/spec: |
      checks:
        - {http: {port: api, path: "/replica?lag=1MB"}, pods: followers}
      leader:
        http: {port: api, path: /primary}
        stepDown:
          http: {port: api, method: POST, path: /switchover, body: '{"leader": "$(POD_NAME)"}', timeout: 30s}
spec:
  serviceName: patroni
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: patroni}
  template:
    metadata:
      labels: {app: patroni, cluster-name: patroni}
    spec:
      serviceAccountName: patroni
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: patroni
          image: patroni:3.0.2
          command: [patroni, /etc/patroni/patroni.yaml]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PATRONI_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: PATRONI_KUBERNETES_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: PATRONI_RESTAPI_CONNECT_ADDRESS, value: "$(POD_IP):8008"}
            - {name: PATRONI_POSTGRESQL_CONNECT_ADDRESS, value: "$(POD_IP):5432"}
            - {name: PATRONI_SUPERUSER_PASSWORD, valueFrom: {secretKeyRef: {name: patroni, key: superuser}}}
            - {name: PATRONI_REPLICATION_PASSWORD, valueFrom: {secretKeyRef: {name: patroni, key: replication}}}
          ports:
            - {name: postgres, containerPort: 5432}
            - {name: api, containerPort: 8008}
          readinessProbe:
            httpGet: {port: api, path: /readiness}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/patroni}
      volumes:
        - {name: config, configMap: {name: patroni}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
