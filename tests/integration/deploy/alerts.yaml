# `make alerts` runs these with promtool.
rule_files: [../../../deploy/prometheus/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a stall pages once, though the rollout moves to another worker, and ends with the stall
    interval: 1m
    input_series:
      - series: steadyroll_rollout{pod="a", task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache", phase="Stalled", reason="ReadyTimeout"}
        values: 1x2 stale
      - series: steadyroll_rollout{pod="b", task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache", phase="Stalled", reason="ReadyTimeout"}
        values: _x4 1x5 stale
      - series: steadyroll_rollout{pod="c", task_queue="elsewhere", target_namespace="shop", kind="statefulset", name="other", phase="Stalled", reason="ReadyTimeout"}
        values: 1x20
    alert_rule_test:
      - {alertname: SteadyrollRolloutStalled, eval_time: 2m}
      - alertname: SteadyrollRolloutStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, task_queue: steadyroll, target_namespace: shop, kind: statefulset, name: cache, reason: ReadyTimeout}
            exp_annotations:
              summary: "The rollout of statefulset/cache in shop has stalled: ReadyTimeout."
              runbook_url: docs/runbook.md#steadyrollrolloutstalled
      - {alertname: SteadyrollRolloutStalled, eval_time: 13m}

  - name: a long block pages even if its reason changes, and a pause never does
    interval: 1m
    input_series:
      - series: steadyroll_rollout{task_queue="steadyroll", target_namespace="shop", kind="group", name="zones", phase="Blocked", reason="PodUnavailable"}
        values: 1x15 stale
      - series: steadyroll_rollout{task_queue="steadyroll", target_namespace="shop", kind="group", name="zones", phase="Blocked", reason="DisruptionBudget"}
        values: _x16 1x30
      - series: steadyroll_rollout{task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache", phase="Paused", reason="Paused"}
        values: 1x45
    alert_rule_test:
      - {alertname: SteadyrollRolloutBlocked, eval_time: 29m}
      - alertname: SteadyrollRolloutBlocked
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, task_queue: steadyroll, target_namespace: shop, kind: group, name: zones}
            exp_annotations:
              summary: The rollout of group/zones in shop has been blocked for 30m.
              runbook_url: docs/runbook.md#steadyrollrolloutblocked

  - name: a takeover pages only once no rollout of the set or its group is open
    interval: 1m
    input_series:
      - series: steadyroll_set_taken_over{pod="a", task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache"}
        values: 1x60
      - series: steadyroll_set_taken_over{pod="b", task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache"}
        values: 1x60
      - series: steadyroll_rollout{task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="cache", phase="Deferred", reason="InMaintenance"}
        values: 1x20 stale
      - series: steadyroll_set_taken_over{pod="a", task_queue="steadyroll", target_namespace="shop", kind="statefulset", name="zone-a", group="zones"}
        values: 1x60
      - series: steadyroll_rollout{task_queue="steadyroll", target_namespace="shop", kind="group", name="zones", phase="Rolling", reason="Delay"}
        values: 1x60
    alert_rule_test:
      - {alertname: SteadyrollSetLeftTakenOver, eval_time: 30m}
      - alertname: SteadyrollSetLeftTakenOver
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, task_queue: steadyroll, target_namespace: shop, kind: statefulset, name: cache}
            exp_annotations:
              summary: statefulset/cache in shop is left on OnDelete with no open rollout, so a new template rolls nothing.
              runbook_url: docs/runbook.md#steadyrollsetlefttakenover

  - name: one ready worker is enough, and none pages whether they are unready or gone
    interval: 1m
    input_series:
      - series: steadyroll_worker_ready{pod="a", task_queue="steadyroll"}
        values: 0x20 stale
      - series: steadyroll_worker_ready{pod="b", task_queue="steadyroll"}
        values: 1x10 0x9 stale
    alert_rule_test:
      - {alertname: SteadyrollNoWorker, eval_time: 10m}
      - alertname: SteadyrollNoWorker
        eval_time: 17m
        exp_alerts: &no-worker
          - exp_labels: {severity: critical, task_queue: steadyroll}
            exp_annotations:
              summary: No worker is ready on task queue steadyroll, so no rollout moves.
              runbook_url: docs/runbook.md#steadyrollnoworker
      - {alertname: SteadyrollNoWorker, eval_time: 23m, exp_alerts: *no-worker}
