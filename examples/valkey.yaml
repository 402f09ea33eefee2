# Valkey with a Sentinel in each pod. See docs/recipes.md.
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  clusterIP: None
  # Members must find each other before they are Ready.
  publishNotReadyAddresses: true
  selector: {app: valkey}
  ports:
    - {name: valkey, port: 6379}
    - {name: sentinel, port: 26379}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: valkey
data:
  configure.sh: |
    set -eu
    self=$POD_NAME.valkey
    ask() {
      for peer in valkey-0 valkey-1 valkey-2; do
        valkey-cli -t 2 -h $peer.valkey -p 26379 sentinel get-primary-addr-by-name main | grep '\.valkey$' && break
      done || true
    }
    # The primary is the one that a running Sentinel names, else the one that this pod's Sentinel last knew.
    primary=$(ask)
    if [ -e sentinel.conf ]; then
      # A primary that comes back during its failover would take writes that are then lost.
      for _ in $(seq 30); do
        [ "$primary" = "$self" ] || break
        sleep 1
        primary=$(ask)
      done
      primary=${primary:-$(grep '^sentinel monitor' sentinel.conf | cut -d ' ' -f 4)}
    fi
    primary=${primary:-valkey-0.valkey}

    cat >valkey.conf <<END
    appendonly yes
    protected-mode no
    replica-announce-ip $self
    END
    [ "$primary" = "$self" ] || echo "replicaof $primary 6379" >>valkey.conf

    # Sentinel keeps its ID and what it has learnt in this file.
    [ -e sentinel.conf ] || cat >sentinel.conf <<END
    sentinel resolve-hostnames yes
    sentinel announce-hostnames yes
    sentinel announce-ip $self
    sentinel monitor main $primary 6379 2
    sentinel down-after-milliseconds main 5000
    sentinel failover-timeout main 15000
    END
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
  annotations:
    steadyroll/spec: |
      checks:
        - {exec: {command: [valkey-cli, info, replication], contains: "master_link_status:up"}, pods: followers}
        - exec: {command: [valkey-cli, -p, "26379", sentinel, ckquorum, main], contains: OK 3 usable}
        - exec: {command: [valkey-cli, -p, "26379", sentinel, primary, main], contains: "flags\nmaster\n"}
      leader:
        exec: {command: [valkey-cli, info, replication], contains: "role:master"}
        stepDown:
          exec: {command: [valkey-cli, -e, -p, "26379", sentinel, failover, main, coordinated]}
spec:
  serviceName: valkey
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: valkey}
  template:
    metadata:
      labels: {app: valkey}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      initContainers:
        - name: configure
          image: valkey/valkey:9.1.0
          command: [sh, /scripts/configure.sh]
          workingDir: /data
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scripts, mountPath: /scripts}
      containers:
        - name: valkey
          image: valkey/valkey:9.1.0
          command: [valkey-server, /data/valkey.conf]
          workingDir: /data
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            exec: {command: [valkey-cli, -e, ping]}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
        - name: sentinel
          image: valkey/valkey:9.1.0
          command: [valkey-server, /data/sentinel.conf, --sentinel]
          workingDir: /data
          ports:
            - {name: sentinel, containerPort: 26379}
          readinessProbe:
            exec: {command: [valkey-cli, -e, -p, "26379", sentinel, ckquorum, main]}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: scripts, configMap: {name: valkey}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
