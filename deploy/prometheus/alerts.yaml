# Generated from deploy/helm/steadyroll by `make manifests`. See docs/install.md before you use it.
groups:
  - name: steadyroll
    # A rollout's series moves from worker to worker, and may miss a scrape. Hence max, and the two minutes.
    rules:
      - alert: SteadyrollRolloutStalled
        expr: |
          max by (task_queue, target_namespace, kind, name, reason) (
            max_over_time(steadyroll_rollout{task_queue="steadyroll", phase="Stalled"}[2m])
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The rollout of {{ $labels.kind }}/{{ $labels.name }} in {{ $labels.target_namespace }} has stalled: {{ $labels.reason }}."
          runbook_url: "docs/runbook.md#steadyrollrolloutstalled"
      # Not by reason: a change of the reason must not start the clock again.
      - alert: SteadyrollRolloutBlocked
        expr: |
          max by (task_queue, target_namespace, kind, name) (
            max_over_time(steadyroll_rollout{task_queue="steadyroll", phase="Blocked"}[2m])
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.kind }}/{{ $labels.name }} in {{ $labels.target_namespace }} has been blocked for 30m."
          runbook_url: "docs/runbook.md#steadyrollrolloutblocked"
      - alert: SteadyrollSetLeftTakenOver
        expr: |
          max by (task_queue, target_namespace, kind, name, group) (
            max_over_time(steadyroll_set_taken_over{task_queue="steadyroll"}[2m])
          )
          unless on (target_namespace, name)
            max_over_time(steadyroll_rollout{task_queue="steadyroll", kind="statefulset"}[2m])
          unless on (target_namespace, group)
            label_replace(max_over_time(steadyroll_rollout{task_queue="steadyroll", kind="group"}[2m]), "group", "$1", "name", "(.+)")
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }}/{{ $labels.name }} in {{ $labels.target_namespace }} is left on OnDelete with no open rollout, so a new template rolls nothing."
          runbook_url: "docs/runbook.md#steadyrollsetlefttakenover"
      - alert: SteadyrollNoWorker
        expr: |
          (max by (task_queue) (steadyroll_worker_ready{task_queue="steadyroll"}) == 0)
          or absent(steadyroll_worker_ready{task_queue="steadyroll"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is ready on task queue steadyroll, so no rollout moves."
          runbook_url: "docs/runbook.md#steadyrollnoworker"
