# Three namespaces, which stand in for three clusters in `steadyroll sandbox`.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: staging}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: eu1}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: us1}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: cache, namespace: staging}
    spec: &cache
      replicas: 3
      serviceName: cache
      podManagementPolicy: Parallel
      selector: {matchLabels: {app: cache}}
      template:
        metadata: {labels: {app: cache}}
        spec:
          containers: [{name: memcached, image: "memcached:1.6.38"}]
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cache, namespace: eu1}, spec: *cache}
  - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: cache, namespace: us1}, spec: *cache}
