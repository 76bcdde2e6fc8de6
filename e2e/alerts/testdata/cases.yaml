rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'yuba_runs_active', values: 0+0x30 stale}
      # It is absent during each retry.
      - {series: 'yuba_needs{kind="Stack", namespace="a", name="broken", need="Failure"}', values: 1 stale 1 1 stale 1+0x5 stale 1+0x20}
      - {series: 'yuba_needs{kind="Stack", namespace="a", name="blip", need="Failure"}', values: 1 stale}
      - {series: 'yuba_needs{kind="Stack", namespace="a", name="lost", need="StateAtRisk"}', values: 1+0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: YubaFailing
        exp_alerts:
          - exp_labels: {severity: warning, kind: Stack, namespace: a, name: broken}
            exp_annotations: {summary: Stack a/broken keeps failing, description: "See: yuba status --namespace a Stack/broken"}
      - eval_time: 1m
        alertname: YubaStateAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, kind: Stack, namespace: a, name: lost}
            exp_annotations: {summary: The state of a/lost may lack what an apply did, description: "See: yuba status --namespace a Stack/lost"}
      - {eval_time: 25m, alertname: YubaOperatorDown}
      - eval_time: 45m
        alertname: YubaOperatorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The yuba operator gives no metrics, so nothing may be kept applied"}
