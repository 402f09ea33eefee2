{{- $temporal := .Values.temporal }}
{{- $tls := $temporal.tls }}
{{- $prometheus := .Values.prometheus }}
{{- $namespaces := include "steadyroll.namespaces" . }}
{{- range .Values.watch }}
  {{- if not (has . (splitList "," $namespaces)) }}
    {{- fail (printf "watch names %s, where the worker has no permissions. Add it to namespaces." .) }}
  {{- end }}
{{- end }}
{{- if and (not $prometheus.url) (or $prometheus.tokenSecret.name $prometheus.headers $prometheus.headersSecret) }}
  {{- fail "prometheus has a token or headers, but no address. Set prometheus.url." }}
{{- end }}
{{- /* With --reuse-values, a release from an older chart has no prometheus.tls. */}}
{{- $prometheusTls := $prometheus.tls | default dict }}
{{- $prometheusCa := $prometheusTls.caSecret | default dict }}
{{- if and (or $prometheusTls.serverName $prometheusCa.name $prometheusTls.clientSecret) (not (hasPrefix "https://" $prometheus.url)) }}
  {{- fail "prometheus.tls needs an https address. Set prometheus.url." }}
{{- end }}
{{- range keys $prometheus.headers }}
  {{- if regexMatch "(?i)authorization|cookie|token|secret|key|password" . }}
    {{- fail (printf "prometheus.headers would show %s in the pod's arguments. Use prometheus.headersSecret." .) }}
  {{- end }}
{{- end }}
{{- $notifications := .Values.notifications | default dict }}
{{- $addresses := $notifications.secret | default dict }}
{{- if and $notifications.topics (not $addresses.name) }}
  {{- fail "notifications has topics, but no addresses. Set notifications.secret.name." }}
{{- end }}
{{- $secrets := dict "temporal-ca" $tls.caSecret.name "temporal-client" $tls.clientSecret }}
{{- $_ := set $secrets "prometheus-token" $prometheus.tokenSecret.name }}
{{- $_ := set $secrets "prometheus-headers" $prometheus.headersSecret }}
{{- $_ := set $secrets "prometheus-ca" $prometheusCa.name }}
{{- $_ := set $secrets "prometheus-client" $prometheusTls.clientSecret }}
{{- $_ := set $secrets "notifications" $addresses.name }}
{{- $mounts := values $secrets | compact -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "steadyroll.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # An old worker goes only once a new one is ready, so a wrong setting costs none.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "steadyroll.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "steadyroll.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "steadyroll.name" . }}
      # A Service called temporal would add TEMPORAL_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - worker
            - {{ required "Set taskQueue, to a name that no other cluster uses." .Values.taskQueue | printf "--task-queue=%s" | quote }}
            - "--listen=:{{ .Values.port }}"
            - "--log-format={{ .Values.logFormat }}"
            - "--survey={{ $namespaces }}"
            {{- range .Values.watch }}
            - "--watch={{ . }}"
            {{- end }}
            {{- range .Values.hookTaskQueues }}
            - {{ printf "--hook-task-queues=%s" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- with $prometheus.url }}
            - {{ printf "--prometheus=%s" . | quote }}
            {{- end }}
            {{- range $name, $value := $prometheus.headers }}
            - {{ printf "--prometheus-header=%s=%s" $name $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- if $prometheus.tokenSecret.name }}
            - {{ printf "--prometheus-token-file=/secrets/prometheus-token/%s" $prometheus.tokenSecret.key | quote }}
            {{- end }}
            {{- if $prometheus.headersSecret }}
            - "--prometheus-headers-from=/secrets/prometheus-headers"
            {{- end }}
            {{- with $prometheusTls.serverName }}
            - {{ printf "--prometheus-server-name=%s" . | quote }}
            {{- end }}
            {{- if $prometheusCa.name }}
            - {{ printf "--prometheus-ca-file=/secrets/prometheus-ca/%s" ($prometheusCa.key | default "ca.crt") | quote }}
            {{- end }}
            {{- if $prometheusTls.clientSecret }}
            - "--prometheus-cert-file=/secrets/prometheus-client/tls.crt"
            - "--prometheus-key-file=/secrets/prometheus-client/tls.key"
            {{- end }}
            {{- if $addresses.name }}
            - {{ printf "--notify-file=/secrets/notifications/%s" ($addresses.key | default "addresses") | quote }}
            {{- end }}
            {{- range $notifications.topics }}
            - "--notify-on={{ . }}"
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: TEMPORAL_ADDRESS
              value: {{ required "Set temporal.address, as HOST:PORT." $temporal.address | quote }}
            - name: TEMPORAL_NAMESPACE
              value: {{ quote $temporal.namespace }}
            {{- if $temporal.apiKeySecret.name }}
            - name: TEMPORAL_API_KEY
              valueFrom:
                secretKeyRef: {{ toJson $temporal.apiKeySecret }}
            {{- end }}
            {{- if or $tls.enabled $tls.serverName $tls.caSecret.name $tls.clientSecret }}
            - name: TEMPORAL_TLS
              value: "true"
            {{- end }}
            {{- with $tls.serverName }}
            - name: TEMPORAL_TLS_SERVER_NAME
              value: {{ quote . }}
            {{- end }}
            {{- if $tls.caSecret.name }}
            - name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
              value: {{ printf "/secrets/temporal-ca/%s" $tls.caSecret.key | quote }}
            {{- end }}
            {{- if $tls.clientSecret }}
            - name: TEMPORAL_TLS_CLIENT_CERT_PATH
              value: /secrets/temporal-client/tls.crt
            - name: TEMPORAL_TLS_CLIENT_KEY_PATH
              value: /secrets/temporal-client/tls.key
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if or $mounts .Values.extraVolumeMounts }}
          volumeMounts:
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /secrets/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $mounts .Values.extraVolumes }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "steadyroll.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "steadyroll.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Temporal is down no worker is ready, which must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "steadyroll.selector" . | nindent 6 }}
