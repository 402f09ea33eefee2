# Vault with Raft storage. See docs/recipes.md for its first start, and for where to keep the unseal key.
apiVersion: v1
kind: Service
metadata:
  name: vault
spec:
  clusterIP: None
  # Members must find each other before they are Ready.
  publishNotReadyAddresses: true
  selector: {app: vault}
  ports:
    - {name: api, port: 8200}
    - {name: cluster, port: 8201}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: vault
data:
  vault.hcl: |
    disable_mlock = true
    listener "tcp" {
      address     = "0.0.0.0:8200"
      tls_disable = true
    }
    storage "raft" {
      path = "/data"
      retry_join { leader_api_addr = "http://vault-0.vault:8200" }
      retry_join { leader_api_addr = "http://vault-1.vault:8200" }
      retry_join { leader_api_addr = "http://vault-2.vault:8200" }
    }
  caught-up.sh: |
    set -eu
    active=$(vault read -field=leader_address sys/leader)
    wanted=$(vault read -address="${active:?}" -field=raft_applied_index sys/leader)
    [ "$(vault read -field=raft_applied_index sys/leader)" -ge "$wanted" ]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vault
  annotations:
    steadyroll/spec: |
      checks:
        - {exec: {command: [sh, /etc/vault/caught-up.sh]}, pods: followers}
      leader:
        http: {port: api, path: /v1/sys/health}
      hooks:
        after:
          exec: {command: [vault, write, sys/unseal, key=@/unseal/key]}
spec:
  serviceName: vault
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: vault}
  template:
    metadata:
      labels: {app: vault}
    spec:
      securityContext: {runAsUser: 100, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: vault
          image: hashicorp/vault:2.0.1
          command: [vault, server, -config=/etc/vault/vault.hcl]
          env:
            - {name: VAULT_RAFT_NODE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: VAULT_API_ADDR, value: "http://$(VAULT_RAFT_NODE_ID).vault:8200"}
            - {name: VAULT_CLUSTER_ADDR, value: "https://$(VAULT_RAFT_NODE_ID).vault:8201"}
            - {name: VAULT_ADDR, value: "http://127.0.0.1:8200"}
          ports:
            - {name: api, containerPort: 8200}
            - {name: cluster, containerPort: 8201}
          readinessProbe:
            httpGet: {port: api, path: "/v1/sys/health?standbyok=true"}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/vault}
            - {name: unseal, mountPath: /unseal}
      volumes:
        - {name: config, configMap: {name: vault}}
        # It exists only once Vault is initialised.
        - {name: unseal, secret: {secretName: vault-unseal, optional: true}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
