{{- if .Values.monitoring.alerts -}}
{{- $queue := printf "task_queue=%q" .Values.taskQueue }}
{{- $runbook := .Values.monitoring.runbookUrl }}
{{- $target := "{{ $labels.kind }}/{{ $labels.name }} in {{ $labels.target_namespace }}" -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "steadyroll.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: steadyroll
      # A rollout's series moves from worker to worker, and may miss a scrape. Hence max, and the two minutes.
      rules:
        - alert: SteadyrollRolloutStalled
          expr: |
            max by (task_queue, target_namespace, kind, name, reason) (
              max_over_time(steadyroll_rollout{ {{- $queue }}, phase="Stalled"}[2m])
            )
          for: 3m
          labels: {severity: critical}
          annotations:
            summary: "The rollout of {{ $target }} has stalled: {{ "{{ $labels.reason }}" }}."
            runbook_url: "{{ $runbook }}#steadyrollrolloutstalled"
        # Not by reason: a change of the reason must not start the clock again.
        - alert: SteadyrollRolloutBlocked
          expr: |
            max by (task_queue, target_namespace, kind, name) (
              max_over_time(steadyroll_rollout{ {{- $queue }}, phase="Blocked"}[2m])
            )
          for: {{ .Values.monitoring.blockedFor }}
          labels: {severity: warning}
          annotations:
            summary: "The rollout of {{ $target }} has been blocked for {{ .Values.monitoring.blockedFor }}."
            runbook_url: "{{ $runbook }}#steadyrollrolloutblocked"
        - alert: SteadyrollSetLeftTakenOver
          expr: |
            max by (task_queue, target_namespace, kind, name, group) (
              max_over_time(steadyroll_set_taken_over{ {{- $queue -}} }[2m])
            )
            unless on (target_namespace, name)
              max_over_time(steadyroll_rollout{ {{- $queue }}, kind="statefulset"}[2m])
            unless on (target_namespace, group)
              label_replace(max_over_time(steadyroll_rollout{ {{- $queue }}, kind="group"}[2m]), "group", "$1", "name", "(.+)")
          for: {{ .Values.monitoring.takenOverFor }}
          labels: {severity: warning}
          annotations:
            summary: "{{ $target }} is left on OnDelete with no open rollout, so a new template rolls nothing."
            runbook_url: "{{ $runbook }}#steadyrollsetlefttakenover"
        - alert: SteadyrollNoWorker
          expr: |
            (max by (task_queue) (steadyroll_worker_ready{ {{- $queue -}} }) == 0)
            or absent(steadyroll_worker_ready{ {{- $queue -}} })
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No worker is ready on task queue {{ .Values.taskQueue }}, so no rollout moves."
            runbook_url: "{{ $runbook }}#steadyrollnoworker"
{{- end }}
