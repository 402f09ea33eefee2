{{- define "steadyroll.name" -}}
{{ contains "steadyroll" .Release.Name | ternary .Release.Name (printf "%s-steadyroll" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "steadyroll.selector" -}}
app.kubernetes.io/name: steadyroll
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "steadyroll.metadata" -}}
name: {{ include "steadyroll.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "steadyroll.selector" . | nindent 2 }}
{{- end }}

{{/* Every namespace in which it has permissions, with commas between. */}}
{{- define "steadyroll.namespaces" -}}
{{ prepend .Values.namespaces .Release.Namespace | uniq | join "," }}
{{- end }}
