apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "steadyroll.metadata" . | nindent 2 }}
{{- /* Releases of one name in two namespaces may serve the same third one. */}}
{{- $role := printf "%s:%s" (include "steadyroll.name" .) .Release.Namespace }}
{{- range include "steadyroll.namespaces" . | splitList "," }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ quote . }}
  labels:
    {{- include "steadyroll.selector" $ | nindent 4 }}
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
  {{- with $.Values.rights }}
  {{- if .deletePods }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if or .patchSets .rollback }}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [patch]}
  {{- end }}
  {{- if .advanceRevision }}
  - {apiGroups: [apps], resources: [statefulsets/status], verbs: [patch]}
  {{- end }}
  {{- if .rollback }}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list]}
  {{- end }}
  {{- if .createPods }}
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets/finalizers], verbs: [update]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
  {{- end }}
  {{- if .workerDeployments }}
  - {apiGroups: [temporal.io], resources: [workerdeployments, temporalworkerdeployments], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
  {{- end }}
  {{- if .victoriaMetrics }}
  - {apiGroups: [operator.victoriametrics.com], resources: [vmclusters, vlclusters, vtclusters], verbs: [get]}
  {{- end }}
  {{- if .httpActions }}
  - {apiGroups: [""], resources: [pods/proxy], verbs: [get, create, update, patch, delete]}
  {{- end }}
  {{- if .execActions }}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ quote . }}
  labels:
    {{- include "steadyroll.selector" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "steadyroll.name" $ }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- if .Values.rights.readNodes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "steadyroll.selector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "steadyroll.selector" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "steadyroll.name" . }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
